/* The names of kernel code. A table belongs to one thread, which waits only in kallsyms_load() and
 * kallsyms_free(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/kernel_span.h"
#include "base/alloc.h"

struct kallsyms;

struct kernel_symbol {
	const char *name;
	const char *module; /* "" for the kernel itself, "bpf" for a BPF program */
	/* From the start of the kernel's or the module's text, so it gives away no address. */
	uint64_t offset;
};

/* Reads the functions of the kernel, its modules and BPF programs from @proc_dir, normally "/proc".
 * Returns 0 or -errno. */
int kallsyms_load(const char *proc_dir, struct kallsyms **out);
void kallsyms_free(struct kallsyms *kallsyms);
DEFINE_CLEANUP(kallsyms)

/* Whether the file had no addresses or was out of reach, as with kernel.kptr_restrict=2 or without
 * CAP_SYSLOG. Such a table names nothing, and its spans are empty. */
bool kallsyms_are_hidden(const struct kallsyms *kallsyms);

/* Starts to make the table current for @addresses in modules and BPF programs, which come and go.
 * Call it before looking up a batch. It is free if all lie in the kernel's own text; otherwise
 * another thread lists the modules and programs, and reads the names again only if an address lies
 * in a new one. The table is busy until then, and names nothing outside the kernel's own text. */
void kallsyms_refresh(struct kallsyms *kallsyms, const uint64_t *addresses, size_t count);
bool kallsyms_is_busy(const struct kallsyms *kallsyms);
/* Readable when it is time for kallsyms_advance(). */
int kallsyms_fd(const struct kallsyms *kallsyms);
/* Takes in a finished refresh. That ends the life of the strings of earlier answers from outside
 * the kernel's text. */
void kallsyms_advance(struct kallsyms *kallsyms);

/* Returns false if no function is known to cover @address. The strings belong to @kallsyms. */
bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *symbol);

/* Returns the code of the kernel's own function @name, or if that ends in '*' from the first
 * function with that prefix to the last. It is empty if there is none. */
struct kernel_span kallsyms_find_span(const struct kallsyms *kallsyms, const char *name);
/* The functions that the kernel leaves out of a sleeping thread's stack. */
struct kernel_span kallsyms_scheduler_span(const struct kallsyms *kallsyms);
