/* The kernel's own functions, not those of modules and BPF programs. They never change. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "collector/kernel/kallsyms.h"

/* Starts as all zeroes. */
struct kernel_text {
	uint64_t start, end;
	struct kernel_span scheduler;
	ARRAY(uint32_t) offsets, name_offsets;
	struct buffer names;
	size_t last_name;
	bool is_last_global;
};

/* Symbols come in ascending order: functions to the first of these, others to the second. */
void kernel_text_add(struct kernel_text *text, uint64_t address, const char *name, bool is_global);
void kernel_text_mark(struct kernel_text *text, uint64_t address, const char *name);
/* Returns whether there are any functions. */
bool kernel_text_finish(struct kernel_text *text);
void kernel_text_clear(struct kernel_text *text);

static inline bool kernel_text_holds(const struct kernel_text *text, uint64_t address)
{
	return address >= text->start && address < text->end;
}

bool kernel_text_find(const struct kernel_text *text, uint64_t offset,
		      struct kernel_symbol *symbol);
/* See kallsyms_find_span(). */
struct kernel_span kernel_text_find_span(const struct kernel_text *text, const char *name);
