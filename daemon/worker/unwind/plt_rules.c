#include "worker/unwind/plt_rules.h"

#include "worker/instructions/x86_instruction.h"

bool plt_rules_fit_section(const char *name)
{
	return !strcmp(name, ".plt") || !strcmp(name, ".iplt") || !strcmp(name, ".plt.got") ||
	       !strcmp(name, ".plt.sec");
}

static void add_rule(const struct image *image, struct code_range range, int32_t depth,
		     rule_spans *spans)
{
	struct rule_span span = { range.start, range.end, rule_at_depth(image->is_arm64, depth) };
	struct rule_span *last = spans->count ? &spans->items[spans->count - 1] : NULL;

	if (last && last->end == span.start && !memcmp(&last->rule, &span.rule, sizeof(span.rule)))
		last->end = span.end;
	else
		array_push(spans, span);
}

/* A stub is some pushes and then a jump. */
static void describe_x86(struct image *image, struct code_range range, rule_spans *spans)
{
	struct x86_instruction instruction;
	int32_t depth = 8;

	for (uint64_t address = range.start; address < range.end; address = instruction.end) {
		struct cursor code = image_peek(image, address);

		/* A call is a retpoline, which rewrites its return address. */
		if (!x86_decode(code, &instruction) || instruction.end > range.end ||
		    instruction.flow == X86_CALLS ||
		    (instruction.effect != X86_KEEPS_STACK && instruction.effect != X86_PUSHES))
			return;
		/* The stub that pushes the file's handle finds a symbol's number pushed. */
		if (depth == 8 && cursor_accept_literal(&code, "\xff\x35"))
			depth = 16;
		add_rule(image, (struct code_range){ address, instruction.end }, depth, spans);
		if (instruction.effect == X86_PUSHES)
			depth += 8;
		if (instruction.flow == X86_JUMPS)
			depth = 8;
	}
}

/* The link register holds throughout. Only the stubs that call the dynamic linker push. */
static void describe_arm64(struct image *image, struct code_range range, rule_spans *spans)
{
	const uint32_t push_pair = 0xa9bf03e0, push_pair_mask = 0xffff83e0;
	const uint32_t branch = 0xd61f0000, branch_mask = 0xfffffc1f;
	int32_t depth = 0;

	for (uint64_t address = range.start; address + 4 <= range.end; address += 4) {
		uint32_t instruction = cursor_unsigned_at(image_peek(image, address), 0, 4);

		add_rule(image, (struct code_range){ address, address + 4 }, depth, spans);
		if ((instruction & push_pair_mask) == push_pair)
			depth += 16;
		if ((instruction & branch_mask) == branch)
			depth = 0;
	}
}

void plt_rules_describe(struct image *image, struct code_range range, rule_spans *spans)
{
	if (image->is_arm64)
		describe_arm64(image, range, spans);
	else
		describe_x86(image, range, spans);
}
