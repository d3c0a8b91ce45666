#include "worker/unwind/go_rules.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "worker/instructions/arm64_instruction.h"
#include "worker/instructions/x86_instruction.h"

enum {
	/* A check for room on the stack, and then the saving of the frame pointer. */
	MAX_PROLOGUE_INSTRUCTIONS = 12,
	/* The runtime's functions that switch stacks are far shorter. */
	MAX_SWITCH_BYTES = 4096,
};

/* How a function is unwound where its SP deltas do not tell it all. */
enum role {
	ROLE_ORDINARY,
	ROLE_ROOT,
	ROLE_SIGNAL_RETURN,
	/* Stands for the place where a goroutine left its stack. */
	ROLE_PLACEHOLDER,
	/* The rest write the stack pointer, and differ in what holds after that. */
	ROLE_UNKNOWN_SWITCH,
	ROLE_LEAVES_GOROUTINE, /* for good: the scheduler's stack starts here */
	ROLE_CLONE,
	ROLE_BORROWS_STACK, /* and the frame pointer still leads back */
};

static const struct {
	const char *name;
	enum role role;
} ROLES[] = {
	{ "_rt0_amd64", ROLE_ROOT },
	{ "_rt0_amd64_linux", ROLE_ROOT },
	{ "_rt0_arm64_linux", ROLE_ROOT },
	{ "runtime.sigreturn", ROLE_SIGNAL_RETURN },
	{ "runtime.sigreturn__sigaction", ROLE_SIGNAL_RETURN },
	{ "runtime.systemstack_switch", ROLE_PLACEHOLDER },
	/* A top frame to the runtime, which has other ways to the interrupted code. */
	{ "runtime.sigtramp", ROLE_ORDINARY },
	/* It builds a frame of the same shape on the goroutine's stack. */
	{ "runtime.cgocallback", ROLE_ORDINARY },
	{ "runtime.mcall", ROLE_LEAVES_GOROUTINE },
	{ "runtime.morestack", ROLE_LEAVES_GOROUTINE },
	{ "runtime.clone", ROLE_CLONE },
	{ "runtime.systemstack", ROLE_BORROWS_STACK },
	{ "runtime.asmcgocall", ROLE_BORROWS_STACK },
	{ "runtime.nanotime1", ROLE_BORROWS_STACK },
	{ "runtime.walltime", ROLE_BORROWS_STACK },
	{ "time.now", ROLE_BORROWS_STACK },
	{ "runtime.vgetrandom1", ROLE_BORROWS_STACK },
	{ "runtime.callCgoMmap", ROLE_BORROWS_STACK },
	{ "runtime.callCgoMunmap", ROLE_BORROWS_STACK },
	{ "runtime.callCgoSigaction", ROLE_BORROWS_STACK },
	{ "runtime.sigfwd", ROLE_BORROWS_STACK },
};

struct run {
	struct image *image;
	const struct rule_sink *sink;
	enum role role;
	/* From here on the caller's frame pointer is in the frame, whenever there is a frame. */
	uint64_t record_from;
	bool has_cloned, has_switched, has_left_frame, has_lost_frame;
};

static enum role role_of(const struct go_function *function)
{
	if (function->flags & GO_IS_ASSEMBLY)
		for (size_t i = 0; i < COUNT_OF(ROLES); i++)
			if (!strcmp(function->name, ROLES[i].name))
				return ROLES[i].role;
	if (function->flags & GO_IS_TOP_FRAME)
		return ROLE_ROOT;
	return function->flags & GO_WRITES_SP ? ROLE_UNKNOWN_SWITCH : ROLE_ORDINARY;
}

bool go_rules_returns_to_entry(const struct go_function *function)
{
	enum role role = role_of(function);

	return role == ROLE_SIGNAL_RETURN || role == ROLE_PLACEHOLDER;
}

struct code_range go_rules_range(const struct go_table *table, const struct go_function *function)
{
	struct go_series deltas = go_series_open(table, function, function->sp_deltas);
	struct code_range range = { function->entry, function->entry };

	while (go_series_next(&deltas))
		range.end = deltas.end;
	if (!table->image->is_arm64 && go_rules_returns_to_entry(function))
		range.start--;
	return range;
}

static void emit(const struct run *run, uint64_t start, uint64_t end, struct unwind_rule rule)
{
	if (start < end)
		run->sink->add(run->sink->context, &(struct rule_span){ start, end, rule });
}

/* The link register is saved at the stack pointer and the frame pointer just below. */
static struct unwind_rule ordinary_rule_arm64(int32_t delta, bool has_record)
{
	struct unwind_rule rule = rule_at_depth(true, delta);

	if (delta)
		rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_AT_SP, 0);
	if (delta && has_record)
		rule_set_place(&rule, UNWIND_SAVED_FP, UNWIND_AT_SP, -8);
	return rule;
}

static struct unwind_rule ordinary_rule(const struct run *run, int32_t delta, bool has_record)
{
	struct unwind_rule rule;

	if (delta < 0 || delta > INT32_MAX - 8)
		return rule_of_kind(UNWIND_UNSUPPORTED);
	if (run->image->is_arm64) {
		rule = ordinary_rule_arm64(delta, has_record);
	} else {
		rule = rule_at_depth(false, delta + 8);
		if (delta && has_record)
			rule_set_place(&rule, UNWIND_SAVED_FP, UNWIND_AT_CFA, -16);
	}
	/* Go's functions preserve no other register. */
	rule_set_place(&rule, UNWIND_SAVED_BASE, UNWIND_LOST, 0);
	return rule;
}

/* The compiler saves the frame pointer in or right after the instruction that makes the frame. */
static uint64_t find_record(const struct go_table *table, const struct go_function *function)
{
	struct go_series deltas = go_series_open(table, function, function->sp_deltas);
	struct x86_instruction instruction = { .end = function->entry };

	if (table->image->is_arm64 || !(function->flags & GO_IS_ASSEMBLY)) {
		while (go_series_next(&deltas))
			if (deltas.value)
				return deltas.start + (table->image->is_arm64 ? 8 : 1);
		return UINT64_MAX;
	}
	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && instruction.end < function->end; i++) {
		uint64_t address = instruction.end;

		if (!x86_decode(image_peek(table->image, address), &instruction))
			break;
		if (instruction.effect == X86_SETS_FP)
			return address;
	}
	return UINT64_MAX;
}

static struct unwind_rule switching_rule(const struct run *run, uint64_t address, int32_t delta)
{
	bool has_record = address >= run->record_from;
	struct unwind_rule rule = ordinary_rule(run, delta, has_record);

	if (!run->has_switched) {
		if (run->has_cloned && rule.kind == UNWIND_OFFSET)
			rule.kind = UNWIND_CLONE;
		return rule;
	}
	if (run->role != ROLE_BORROWS_STACK)
		return rule_of_kind(run->role == ROLE_UNKNOWN_SWITCH ? UNWIND_UNSUPPORTED
								     : UNWIND_ROOT);
	if (run->has_left_frame)
		return rule;
	/* Without a record of its own, as before Go 1.21, this leads to the caller's caller. */
	rule = ordinary_rule(run, 8, true);
	rule.cfa_register = UNWIND_X86_64_FP;
	return rule;
}

static void run_switching_x86(struct run *run, const struct go_series *deltas)
{
	struct x86_instruction instruction;

	for (uint64_t address = deltas->start; address < deltas->end; address = instruction.end) {
		struct cursor code = image_peek(run->image, address);

		if (!x86_decode(code, &instruction))
			return;
		emit(run, address, MIN(instruction.end, deltas->end),
		     switching_rule(run, address, deltas->value));
		run->has_cloned |=
			run->role == ROLE_CLONE && cursor_accept_literal(&code, "\x0f\x05");
		run->has_switched |=
			instruction.effect == X86_LOSES_SP || instruction.effect == X86_SETS_SP;
		/* Only an epilogue, back on the first stack, reloads the frame pointer. */
		if (run->has_switched && instruction.written >> UNWIND_X86_64_FP & 1)
			run->has_left_frame = true;
		if (instruction.flow == X86_RETURNS || instruction.flow == X86_JUMPS)
			run->has_left_frame = false;
	}
}

static struct unwind_rule borrowing_rule_arm64(const struct run *run, uint64_t address,
					       int32_t delta)
{
	struct unwind_rule rule = ordinary_rule(run, delta, address >= run->record_from);

	if (!run->has_switched || rule.kind != UNWIND_OFFSET)
		return rule;
	if (run->has_lost_frame || !delta)
		return rule_of_kind(UNWIND_UNSUPPORTED);
	/* The record is just below the frame that was left behind. */
	rule.cfa_register = UNWIND_ARM64_FP;
	rule.cfa_offset = delta + 8;
	rule_set_place(&rule, UNWIND_SAVED_FP, UNWIND_AT_FP, 0);
	rule_set_place(&rule, UNWIND_SAVED_RA, UNWIND_AT_FP, 8);
	return rule;
}

static void run_borrowing_arm64(struct run *run, const struct go_series *deltas)
{
	/* ldp x29, x30, [sp, #-8], or ldur x29, [sp, #-8]; and ldr x29 from anywhere. */
	const uint32_t reload_record = 0xa97ffbfd, reload_fp = 0xf85f83fd;
	const uint32_t load_fp = 0xf940001d, load_fp_mask = 0xffc0001f;

	for (uint64_t address = deltas->start; address < deltas->end;
	     address += ARM64_INSTRUCTION_BYTES) {
		uint32_t word = cursor_unsigned_at(image_peek(run->image, address), 0,
						   ARM64_INSTRUCTION_BYTES);

		emit(run, address, MIN(address + ARM64_INSTRUCTION_BYTES, deltas->end),
		     borrowing_rule_arm64(run, address, deltas->value));
		run->has_switched |= arm64_decode(word).loses_sp;
		/* Older runtimes take another frame pointer along with the other stack. */
		run->has_lost_frame |= run->has_switched && (word & load_fp_mask) == load_fp;
		/* Only an epilogue, back on the first stack, reloads it from the frame. */
		if (word == reload_record || word == reload_fp)
			run->has_switched = run->has_lost_frame = false;
	}
}

/* Returns the kind of rule that holds for all of a function, or UNWIND_NONE. */
static enum unwind_kind uniform_kind(const struct run *run, uint64_t size)
{
	if (run->role == ROLE_ROOT)
		return UNWIND_ROOT;
	if (run->role == ROLE_SIGNAL_RETURN)
		return UNWIND_SIGNAL;

	bool can_follow = !run->image->is_arm64 || run->role == ROLE_BORROWS_STACK;

	if (run->role < ROLE_UNKNOWN_SWITCH || (can_follow && size <= MAX_SWITCH_BYTES))
		return UNWIND_NONE;
	return run->role == ROLE_LEAVES_GOROUTINE ? UNWIND_ROOT : UNWIND_UNSUPPORTED;
}

void go_rules_run(const struct go_table *table, const struct go_function *function,
		  const struct rule_sink *sink)
{
	struct run run = { .image = table->image, .sink = sink, .role = role_of(function) };
	struct go_series deltas = go_series_open(table, function, function->sp_deltas);
	struct code_range range = go_rules_range(table, function);
	enum unwind_kind kind = uniform_kind(&run, range.end - range.start);

	if (kind != UNWIND_NONE) {
		emit(&run, range.start, range.end, rule_of_kind(kind));
		return;
	}
	run.record_from = find_record(table, function);
	emit(&run, range.start, function->entry, ordinary_rule(&run, 0, false));
	while (go_series_next(&deltas)) {
		uint64_t split = MIN(MAX(run.record_from, deltas.start), deltas.end);

		if (run.role >= ROLE_UNKNOWN_SWITCH) {
			(table->image->is_arm64 ? run_borrowing_arm64 : run_switching_x86)(&run,
											   &deltas);
			continue;
		}
		emit(&run, deltas.start, split, ordinary_rule(&run, deltas.value, false));
		emit(&run, split, deltas.end, ordinary_rule(&run, deltas.value, true));
	}
}
