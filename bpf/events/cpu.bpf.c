/* On-CPU time: a sample of whoever runs, at each tick of a busy CPU's perf clock. */
#include "walk/dispatch.h"

struct runtime_array dwell_on_sample SEC(".maps");

/* Tells the daemon to look for clocks that have stopped. */
__u64 hotplug_steps = 0;

SEC("perf_event")
int dwell_sample(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = this_cpu();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!cpu)
		return 0;
	cpu->is_clock_stopped = false;

	struct thread *thread = thread_find(task);

	if (!thread || !thread_check_scope(thread, task))
		return 0;

	__u64 ticks = thread_take_ticks(thread, &cpu->clock, now_ns);
	struct trace *trace =
		ticks ? trace_begin(context, sample_is_in_kernel(context), SOURCE_SAMPLE) : NULL;

	if (!trace)
		return 0;
	thread_fill_key(thread, task, &trace->snapshot.key);
	trace->snapshot.key.cpu = (__s32)bpf_get_smp_processor_id();
	trace->snapshot.weights.ns[STATE_RUNNING] = ticks * settings.period_ns;
	trace->snapshot.weights.count[STATE_RUNNING] = ticks * COUNT_ONE;
	walk_user_stack(context, &dwell_on_sample, trace, SOURCE_SAMPLE);
	count_trace(SOURCE_SAMPLE);
	trace_charge(&cpu->stats[SOURCE_SAMPLE], now_ns);
	return 0;
}

/* It sends no record, whose wake-up could be stranded on the CPU that is going away. */
SEC("tp_btf/cpuhp_exit")
int dwell_hotplug(__u64 *arguments)
{
	__u32 number = arguments[0];
	struct cpu_state *cpu = bpf_map_lookup_elem(&dwell_cpus, &number);

	if (cpu)
		cpu->is_clock_stopped = true;
	__sync_fetch_and_add(&hotplug_steps, 1);
	return 0;
}
