/* The unwinder of include/unwind/unwind_step.h, built for the host. It works on a copy of a stack.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwind/unwind_walk.h"

/* A table, or a part of one, in the format of include/unwind/unwind_table.h. Without words it has
 * no rules. The functions below are safe on any words. */
struct unwind_table {
	uint64_t *words;
	size_t word_count;
};

struct stack_copy {
	uint64_t address;
	const char *bytes;
	size_t size;
};

/* Returns no parts for a directory that cannot be right. */
struct unwind_directory unwinder_read_directory(const struct unwind_table *table);
/* Points @part at the words of @table that cover a file @offset. Returns false if it is absent. */
bool unwinder_find_part(const struct unwind_table *table, uint64_t offset,
			struct unwind_table *part);
/* Both return the rule for a file @offset. An absent part has none. */
struct unwind_rule unwinder_search_part(const struct unwind_table *part, uint64_t offset);
struct unwind_rule unwinder_find_rule(const struct unwind_table *table, uint64_t offset);

/* Moves @walk to its caller and returns WALK_GOES_ON, or else how the walk ends, leaving it
 * unchanged. If it ends for want of memory outside @stack, *@missing is the lowest such address,
 * else 0. */
enum walk_end unwinder_step(struct walk *walk, const struct unwind_rule *rule,
			    const struct stack_copy *stack, uint64_t *missing);
