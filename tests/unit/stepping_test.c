/* Steps through whole programs, from the dynamic linker's first instruction to exit, and unwinds
 * after every instruction. The truth is a shadow stack, kept by watching calls and returns. */
#include <signal.h>
#include <stdio.h>

#include "table_fixture.h"
#include "tracer.h"

struct pending_return {
	uint64_t pc, sp; /* as they will be */
};

struct shadow {
	struct pending_return returns[64];
	size_t count;
	uint64_t pc, sp;
	bool enters_handler;
};

struct tally {
	struct map shadows;
	size_t steps, truncated, wrong, handlers;
};

static void expect_return(struct shadow *shadow, uint64_t pc, uint64_t sp)
{
	assert_true(shadow->count < COUNT_OF(shadow->returns));
	shadow->returns[shadow->count++] = (struct pending_return){ pc, sp };
}

static void follow(struct shadow *shadow, const struct traced_stop *stop)
{
	uint64_t pc = stop->frames[0].pc;
	bool has_called = stop->sp == shadow->sp - 8 && stop->top_word - shadow->pc - 1 < 15;

	for (; shadow->count; shadow->count--) {
		const struct pending_return *last = &shadow->returns[shadow->count - 1];

		/* vfork() pops its return address long before it returns. */
		if (stop->sp < last->sp ||
		    (stop->sp == last->sp && pc != last->pc && stop->sp - shadow->sp <= 8))
			break;
	}
	if (shadow->enters_handler)
		expect_return(shadow, shadow->pc, shadow->sp);
	if (shadow->enters_handler || has_called)
		expect_return(shadow, stop->top_word, stop->sp + 8);
	shadow->enters_handler = stop->signal == SIGUSR1;
	shadow->pc = pc;
	shadow->sp = stop->sp;
}

static int check_step(const struct traced_stop *stop, void *context)
{
	struct tally *tally = context;
	struct shadow *shadow = map_put(&tally->shadows, &stop->tid, NULL);

	assert_true(stop->count > 0);
	follow(shadow, stop);

	size_t callers = stop->count - 1;
	bool is_true = stop->is_whole ? callers == shadow->count : callers <= shadow->count;

	for (size_t i = 1; is_true && i <= callers; i++)
		is_true = stop->frames[i].pc == shadow->returns[shadow->count - i].pc;
	tally->steps++;
	tally->wrong += !is_true;
	tally->truncated += !stop->is_whole;
	tally->handlers += shadow->enters_handler;
	if ((!is_true || !stop->is_whole) && tally->wrong + tally->truncated < 8)
		print_message("%s: from %s+%#lx to %s+%#lx\n", is_true ? "truncated" : "wrong",
			      stop->frames[0].path, stop->frames[0].offset,
			      stop->frames[callers].path, stop->frames[callers].offset);
	return stop->signal;
}

static void step_through(const char *compiler, size_t truncated_per_mille)
{
	struct tally tally = { .shadows = MAP_OF(pid_t, struct shadow) };

	fixture_shell("%s -O2 -s -pthread -o awkward $SAMPLES/awkward.c", compiler);
	trace_program("./awkward", true, check_step, &tally);
	print_message("%zu instructions, %zu truncated\n", tally.steps, tally.truncated);
	assert_int_equal(tally.shadows.count, 2);
	assert_int_equal(tally.handlers, 1);
	map_clear(&tally.shadows);
	assert_int_equal(tally.wrong, 0);
	assert_in_range(tally.truncated, 0, tally.steps * truncated_per_mille / 1000);
}

static void glibc_program_unwinds_at_every_instruction(void **state)
{
	(void)state;
	step_through("gcc -Wl,-z,lazy", 0);
}

static void program_linked_by_lld_unwinds_at_every_instruction(void **state)
{
	(void)state;
	step_through("clang -fuse-ld=lld -no-pie", 0);
}

static void static_program_unwinds_at_every_instruction(void **state)
{
	(void)state;
	step_through("gcc -static -fcf-protection", 0);
}

/* Nothing proves the frame of qsort()'s adapter, which is one indirect jump. */
static void musl_program_unwinds_without_cfi(void **state)
{
	(void)state;
	step_through("musl-gcc", 3);
}

static void static_musl_program_unwinds_without_cfi(void **state)
{
	(void)state;
	step_through("musl-gcc -static", 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(glibc_program_unwinds_at_every_instruction),
		cmocka_unit_test(program_linked_by_lld_unwinds_at_every_instruction),
		cmocka_unit_test(static_program_unwinds_at_every_instruction),
		cmocka_unit_test(musl_program_unwinds_without_cfi),
		cmocka_unit_test(static_musl_program_unwinds_without_cfi),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
