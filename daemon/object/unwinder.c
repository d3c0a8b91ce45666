#include "object/unwinder.h"

#include <string.h>

struct unwinder {
	struct walk walk;
	struct unwind_rule rule;
	const struct stack_copy *stack;
	uint64_t missing;
};

struct table_memory {
	struct unwind_table table;
};

static __u64 unwind_table_word(const struct table_memory *memory, __u32 index)
{
	return index < memory->table.word_count ? memory->table.words[index] : 0;
}

static int unwind_stack_word(struct unwinder *unwinder, __u64 address, __u64 *out)
{
	const struct stack_copy *stack = unwinder->stack;
	uint64_t at = address - stack->address;

	if (address % sizeof(*out))
		return -1;
	if (at >= stack->size || stack->size - at < sizeof(*out)) {
		if (!unwinder->missing || address < unwinder->missing)
			unwinder->missing = address;
		return -1;
	}
	memcpy(out, stack->bytes + at, sizeof(*out));
	return 0;
}

#define UNWIND_FUNCTION static
#include "unwind/unwind_step.h"

struct unwind_directory unwinder_read_directory(const struct unwind_table *table)
{
	struct unwind_directory header = { 0 };

	if (table->word_count)
		memcpy(&header, table->words, sizeof(header));
	if (header.part_count >= table->word_count ||
	    (uint64_t)header.first_part + header.part_count > UNWIND_MAX_PARTS)
		return (struct unwind_directory){ 0 };
	return header;
}

bool unwinder_find_part(const struct unwind_table *table, uint64_t offset,
			struct unwind_table *part)
{
	struct unwind_entry entry = unwind_find_part(&(struct table_memory){ *table }, 0, offset);

	*part = (struct unwind_table){ 0 };
	if (entry.at == UNWIND_PART_ABSENT)
		return false;
	if (entry.at != UNWIND_PART_NONE && entry.word_count <= UNWIND_MAX_PART_WORDS &&
	    (uint64_t)entry.at + entry.word_count <= table->word_count)
		*part = (struct unwind_table){ table->words + entry.at, entry.word_count };
	return true;
}

struct unwind_rule unwinder_search_part(const struct unwind_table *part, uint64_t offset)
{
	struct unwind_rule rule;

	unwind_search_part(&(struct table_memory){ *part }, 0, offset, &rule);
	return rule;
}

struct unwind_rule unwinder_find_rule(const struct unwind_table *table, uint64_t offset)
{
	struct unwind_table part;

	unwinder_find_part(table, offset, &part);
	return unwinder_search_part(&part, offset);
}

enum walk_end unwinder_step(struct walk *walk, const struct unwind_rule *rule,
			    const struct stack_copy *stack, uint64_t *missing)
{
	struct unwinder unwinder = { .walk = *walk, .rule = *rule, .stack = stack };
	enum walk_end end = unwind_usual_step(&unwinder);

	*walk = unwinder.walk;
	*missing = end == WALK_GOES_ON ? 0 : unwinder.missing;
	return end;
}
