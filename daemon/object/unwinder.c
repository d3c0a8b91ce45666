#include "object/unwinder.h"

#include <string.h>

struct unwinder {
	struct walk walk;
	struct unwind_rule rule;
	const struct unwind_table *table;
	const struct stack_copy *stack;
	uint64_t missing;
};

static __u64 unwind_table_word(const struct unwinder *unwinder, __u32 index)
{
	return index < unwinder->table->word_count ? unwinder->table->words[index] : 0;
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
#include "unwind_step.h"

struct unwind_rule unwinder_find_rule(const struct unwind_table *table, uint64_t offset)
{
	struct unwinder unwinder = { .table = table };

	unwind_find_rule(&unwinder, 0, offset);
	return unwinder.rule;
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
