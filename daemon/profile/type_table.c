/* The tables of types.h, and nothing else: tests/unit/new_type_test.c links its own instead. */
#include <stddef.h>

#include "profile/types.h"

const struct sample_traits sample_traits[SAMPLE_KINDS] = {
	[SAMPLE_TIME] = { .is_thread_time = true, .has_own_stack = true },
	[SAMPLE_WAKER] = { .own_labels = LABEL_BIT(LABEL_WAKER_PID) | LABEL_BIT(LABEL_WAKER_COMM) },
	[SAMPLE_LENGTH] = { .is_length = true },
};

static const struct profile_type untimed_calls = {
	.name = "calls",
	.kind = SAMPLE_TIME,
	.states = LABEL_IS_RUNNING,
	.weight_name = "calls",
	.unit = UNIT_COUNT,
	.is_probed = true,
	.is_counted = true,
	.is_calls = true,
};

const struct profile_type profile_types[] = {
	{
		.name = "cpu",
		.title = "CPU",
		.kind = SAMPLE_TIME,
		.states = LABEL_IS_RUNNING,
		.count_name = "samples",
		.weight_name = "cpu",
		.unit = UNIT_NANOSECONDS,
		.pyroscope_name = "process_cpu",
		.otlp_name = "samples",
		.is_pushed_in_periods = true,
	},
	{
		.name = "offcpu",
		.title = "Off-CPU",
		.kind = SAMPLE_TIME,
		.states = LABEL_IS_WAITING,
		.count_name = "waits",
		.weight_name = "offcpu",
		.unit = UNIT_NANOSECONDS,
		.pyroscope_name = "offcpu",
		.otlp_name = "off_cpu",
	},
	{
		.name = "wall",
		.title = "Wall",
		.kind = SAMPLE_TIME,
		.states = LABEL_ANY_STATE,
		.weight_name = "wall",
		.unit = UNIT_NANOSECONDS,
	},
	{
		.name = "wakers",
		.title = "Wakers",
		.kind = SAMPLE_WAKER,
		.states = LABEL_IS_BLOCKED,
		.count_name = "waits",
		.weight_name = "offcpu",
		.unit = UNIT_NANOSECONDS,
	},
	{
		.name = "event",
		.title = "Events",
		.kind = SAMPLE_TIME,
		.states = LABEL_IS_RUNNING,
		.weight_name = "events",
		.unit = UNIT_COUNT,
		.is_probed = true,
		.is_counted = true,
		.target = "event",
		.target_example = "sched:sched_process_fork, or another that `dwell events` lists",
	},
	{
		.name = "calls",
		.title = "Calls",
		.kind = SAMPLE_TIME,
		.states = LABEL_IS_RUNNING,
		.count_name = "calls",
		.weight_name = "elapsed",
		.unit = UNIT_NANOSECONDS,
		.is_probed = true,
		.is_counted = true,
		.is_calls = true,
		.target = "function",
		.target_example = "BINARY:GLOB",
		.untimed = &untimed_calls,
	},
	{ 0 },
};
