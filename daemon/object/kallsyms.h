/* The names of kernel code. A table is immutable once it is loaded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct kallsyms;

struct kernel_symbol {
	const char *name;
	const char *module; /* "" for the kernel itself, "bpf" for a BPF program */
	/* From the start of the kernel's or the module's text, so it gives away no address. */
	uint64_t offset;
};

/* Reads the kernel's own functions from @proc_dir, normally "/proc". Returns 0, -EPERM if the
 * kernel hides their addresses, or another -errno. */
int kallsyms_load(const char *proc_dir, struct kallsyms **out);
void kallsyms_free(struct kallsyms *kallsyms);
DEFINE_CLEANUP(kallsyms)

/* Returns false if no function is known to cover @address. The strings belong to @kallsyms. */
bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *symbol);
