#include "collector/resolve/kernel_frames.h"

#include <string.h>

#include "base/buffer.h"
#include "object_fixture.h"

#define TEXT UINT64_C(0xffffffff81000000)

enum {
	SYSCALL,
	FINISH,
	TRACE,
	SAMPLER,
	HELPER,
	INTERRUPT,
	WAKE,
	TIMER,
	SIGNAL,
	/* The scheduler's code. */
	SWITCH,
	SCHEDULE,
	SLOW_PATH,
	MUTEX,
	FUNCTIONS
};

/* The address of a function's first instruction, and of one in its middle. */
#define START(function) (TEXT + UINT64_C(0x100) * ((function) + 1))
#define INSIDE(function) (START(function) + 0x10)
#define ENTRY(function) (uint32_t)(START(function) - START(SWITCH) + 1)

enum role {
	SAMPLE,
	WAIT,
	WAKER
};

static struct kallsyms *load_symbols(void)
{
	static const char *const names[] = { "do_syscall_64",  "finish_task_switch",
					     "bpf_trace_run1", "bpf_prog_12ab_dwell_resume",
					     "bpf_get_stack",  "asm_sysvec_timer",
					     "try_to_wake_up", "hrtimer_wakeup",
					     "get_signal",     "__schedule",
					     "schedule",       "__mutex_lock",
					     "mutex_lock",     "__sched_text_end" };
	struct kallsyms *kallsyms = NULL;
	auto_buffer text = { 0 };

	buffer_printf(&text, "%jx T _stext\n", (uintmax_t)TEXT);
	for (int i = 0; i <= FUNCTIONS; i++) {
		if (i == SWITCH)
			buffer_printf(&text, "%jx T __sched_text_start\n", (uintmax_t)START(i));
		buffer_printf(&text, "%jx T %s\n", (uintmax_t)START(i), names[i]);
	}
	fixture_shell("printf '%s' >kallsyms && : >modules", text.data);
	assert_int_equal(kallsyms_load(".", &kallsyms), 0);
	return kallsyms;
}

/* Returns the names of the frames that stay, leaf first. */
static const char *select_names(enum role role, struct wait_facts facts, const __u64 *frames,
				size_t count)
{
	static struct buffer text;
	scoped(kallsyms) *kallsyms = load_symbols();
	struct scheduler_code scheduler;
	struct kernel_frames kept;
	const char *stand_in = NULL;

	kernel_frames_find_landmarks(kallsyms, &(struct kernel_landmarks){ 0 }, &scheduler);
	kernel_frames_read(&kept, kallsyms, frames, count);
	if (role == WAIT)
		kernel_frames_trim_wait(&kept, kallsyms, &scheduler, facts);
	else if (role == WAKER)
		stand_in = kernel_frames_trim_waker(&kept, kallsyms, true);
	else
		kernel_frames_trim_sample(&kept, kallsyms);

	buffer_clear(&text);
	for (size_t i = 0; i < kept.count; i++) {
		struct kernel_symbol symbol;

		assert_true(kallsyms_find(kallsyms, kept.addresses[i], &symbol));
		buffer_printf(&text, i ? " %s" : "%s", symbol.name);
	}
	if (stand_in)
		buffer_printf(&text, " %s", stand_in);
	return text.data;
}

#define SELECT_BY(role, entry, flags, ...)                                                         \
	select_names(role, (struct wait_facts){ entry, 0, flags }, (__u64[]){ __VA_ARGS__ },       \
		     COUNT_OF(((__u64[]){ __VA_ARGS__ })))
#define SELECT(role, ...) SELECT_BY(role, 0, 0, __VA_ARGS__)

static void a_wait_begins_at_the_scheduler_under_either_hook(void **state)
{
	(void)state;
	assert_string_equal(
		SELECT(WAIT, INSIDE(SAMPLER), INSIDE(TRACE), INSIDE(SWITCH), INSIDE(SYSCALL)),
		"__schedule do_syscall_64");
	assert_string_equal(SELECT(WAIT, INSIDE(FINISH), INSIDE(SWITCH), INSIDE(SYSCALL)),
			    "__schedule do_syscall_64");
	assert_string_equal(SELECT(WAIT, INSIDE(SYSCALL)), "do_syscall_64");
}

static void a_wait_that_has_called_the_switcher_itself_has_it_once(void **state)
{
	(void)state;
	assert_string_equal(SELECT_BY(WAIT, ENTRY(SWITCH), 0, INSIDE(SYSCALL)),
			    "__schedule do_syscall_64");
}

static void a_sample_in_the_profiler_belongs_to_its_caller(void **state)
{
	(void)state;
	assert_string_equal(
		SELECT(SAMPLE, INSIDE(HELPER), INSIDE(SAMPLER), INSIDE(TRACE), INSIDE(SYSCALL)),
		"do_syscall_64");
	assert_string_equal(SELECT(SAMPLE, INSIDE(TRACE), INSIDE(SWITCH)), "__schedule");
	assert_string_equal(SELECT(SAMPLE, INSIDE(TRACE), INSIDE(SYSCALL)),
			    "bpf_trace_run1 do_syscall_64");
	assert_string_equal(SELECT(SAMPLE, INSIDE(FINISH), INSIDE(SWITCH)),
			    "finish_task_switch __schedule");
}

static void only_a_return_address_belongs_to_the_function_before_it(void **state)
{
	(void)state;
	assert_string_equal(SELECT(SAMPLE, START(FINISH), START(FINISH)),
			    "finish_task_switch do_syscall_64");
	assert_string_equal(SELECT(SAMPLE, INSIDE(INTERRUPT), START(SWITCH)),
			    "asm_sysvec_timer __schedule");
}

static void a_wait_has_the_same_frames_asleep_and_resumed(void **state)
{
	const char *expected = "__schedule schedule mutex_lock do_syscall_64";

	(void)state;
	assert_string_equal(SELECT_BY(WAIT, ENTRY(MUTEX), 0, INSIDE(SYSCALL)), expected);
	assert_string_equal(SELECT_BY(WAIT, ENTRY(MUTEX), 0, INSIDE(SAMPLER), INSIDE(SWITCH),
				      INSIDE(SCHEDULE), INSIDE(SLOW_PATH), INSIDE(SYSCALL)),
			    expected);
	assert_string_equal(SELECT_BY(WAIT, ENTRY(SCHEDULE), 0, INSIDE(SYSCALL)),
			    "__schedule schedule do_syscall_64");
	assert_string_equal(SELECT_BY(WAIT, ENTRY(MUTEX), WAIT_PREEMPTED, INSIDE(SYSCALL)),
			    "__schedule mutex_lock do_syscall_64");
}

static void a_wake_up_belongs_to_the_nearest_interrupt_or_else_to_the_thread(void **state)
{
	(void)state;
	assert_string_equal(SELECT(WAKER, INSIDE(SAMPLER), INSIDE(WAKE), INSIDE(SYSCALL)),
			    "try_to_wake_up do_syscall_64");
	assert_string_equal(SELECT(WAKER, INSIDE(WAKE), INSIDE(SIGNAL), INSIDE(INTERRUPT)),
			    "try_to_wake_up get_signal asm_sysvec_timer");
#ifdef __x86_64__
	assert_string_equal(
		SELECT(WAKER, INSIDE(WAKE), INSIDE(TIMER), INSIDE(INTERRUPT), INSIDE(SIGNAL)),
		"try_to_wake_up hrtimer_wakeup asm_sysvec_timer [timer]");
	assert_string_equal(SELECT(WAKER, INSIDE(WAKE), INSIDE(INTERRUPT), INSIDE(TIMER)),
			    "try_to_wake_up asm_sysvec_timer [interrupt]");
#endif
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_begins_at_the_scheduler_under_either_hook),
		cmocka_unit_test(a_wait_that_has_called_the_switcher_itself_has_it_once),
		cmocka_unit_test(a_sample_in_the_profiler_belongs_to_its_caller),
		cmocka_unit_test(only_a_return_address_belongs_to_the_function_before_it),
		cmocka_unit_test(a_wait_has_the_same_frames_asleep_and_resumed),
		cmocka_unit_test(a_wake_up_belongs_to_the_nearest_interrupt_or_else_to_the_thread),
	};

	return cmocka_run_group_tests_name("kernel_frames", tests, fixture_setup, fixture_teardown);
}
