#include "collect/kernel_frames.h"

#include <string.h>

#include "base/buffer.h"
#include "object_fixture.h"

#define TEXT UINT64_C(0xffffffff81000000)

enum {
	SYSCALL,
	SCHEDULE,
	FINISH,
	TRACE,
	SAMPLER,
	HELPER,
	INTERRUPT,
	FUNCTIONS
};

/* The address of a function's first instruction, and of one in its middle. */
#define START(function) (TEXT + UINT64_C(0x100) * ((function) + 1))
#define INSIDE(function) (START(function) + 0x10)

/* Returns the names of the frames that stay, leaf first. */
static const char *select_names(bool is_wait, const __u64 *frames, size_t count)
{
	static const char *const names[] = { "do_syscall_64",
					     "__schedule",
					     "finish_task_switch",
					     "bpf_trace_run1",
					     "bpf_prog_12ab_dwell_resume",
					     "bpf_get_stack",
					     "asm_sysvec_timer",
					     "_etext" };
	static struct buffer text;
	scoped(kallsyms) *kallsyms = NULL;
	struct kernel_frames kept;

	buffer_clear(&text);
	buffer_printf(&text, "%jx T _stext\n", (uintmax_t)TEXT);
	for (int i = 0; i <= FUNCTIONS; i++)
		buffer_printf(&text, "%jx T %s\n", (uintmax_t)START(i), names[i]);
	fixture_shell("printf '%s' >kallsyms && : >modules", text.data);
	assert_int_equal(kallsyms_load(".", &kallsyms), 0);

	buffer_clear(&text);
	kernel_frames_read(&kept, kallsyms, frames, count);
	if (is_wait)
		kernel_frames_trim_wait(&kept, kallsyms, &(struct scheduler_code){ 0 },
					(struct wait_facts){ 0 });
	else
		kernel_frames_trim_sample(&kept, kallsyms);
	for (size_t i = 0; i < kept.count; i++) {
		struct kernel_symbol symbol;

		assert_true(kallsyms_find(kallsyms, kept.addresses[i], &symbol));
		buffer_printf(&text, i ? " %s" : "%s", symbol.name);
	}
	return text.data;
}

#define SELECT(is_wait, ...)                                                                       \
	select_names(is_wait, (__u64[]){ __VA_ARGS__ }, COUNT_OF(((__u64[]){ __VA_ARGS__ })))

static void a_wait_begins_at_the_scheduler_under_either_hook(void **state)
{
	(void)state;
	assert_string_equal(
		SELECT(true, INSIDE(SAMPLER), INSIDE(TRACE), INSIDE(SCHEDULE), INSIDE(SYSCALL)),
		"__schedule do_syscall_64");
	assert_string_equal(SELECT(true, INSIDE(FINISH), INSIDE(SCHEDULE), INSIDE(SYSCALL)),
			    "__schedule do_syscall_64");
	assert_string_equal(SELECT(true, INSIDE(SYSCALL)), "do_syscall_64");
}

static void a_sample_in_the_profiler_belongs_to_its_caller(void **state)
{
	(void)state;
	assert_string_equal(
		SELECT(false, INSIDE(HELPER), INSIDE(SAMPLER), INSIDE(TRACE), INSIDE(SYSCALL)),
		"do_syscall_64");
	assert_string_equal(SELECT(false, INSIDE(TRACE), INSIDE(SCHEDULE)), "__schedule");
	assert_string_equal(SELECT(false, INSIDE(TRACE), INSIDE(SYSCALL)),
			    "bpf_trace_run1 do_syscall_64");
	assert_string_equal(SELECT(false, INSIDE(FINISH), INSIDE(SCHEDULE)),
			    "finish_task_switch __schedule");
}

static void only_a_return_address_belongs_to_the_function_before_it(void **state)
{
	(void)state;
	assert_string_equal(SELECT(false, START(FINISH), START(SCHEDULE)),
			    "finish_task_switch do_syscall_64");
	assert_string_equal(SELECT(false, INSIDE(INTERRUPT), START(SCHEDULE)),
			    "asm_sysvec_timer __schedule");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_begins_at_the_scheduler_under_either_hook),
		cmocka_unit_test(a_sample_in_the_profiler_belongs_to_its_caller),
		cmocka_unit_test(only_a_return_address_belongs_to_the_function_before_it),
	};

	return cmocka_run_group_tests_name("kernel_frames", tests, fixture_setup, fixture_teardown);
}
