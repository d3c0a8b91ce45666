/* On-CPU time: a sample of whoever runs, at each tick of every CPU's perf clock. */
#include "capture.h"

/* A tick that comes while interrupts are off, or while the hypervisor has taken the CPU, is not
 * made up for. The next one stands for the ticks missed since this thread got the CPU. */
static __always_inline __u64 ticks_since(__u64 previous_ns, __u64 on_ns, __u64 now_ns)
{
	__u64 period_ns = settings.period_ns;
	__u64 due = (now_ns - previous_ns + period_ns / 4) / period_ns;
	__u64 possible = (now_ns - on_ns) / period_ns + 1;

	if (!previous_ns || !due || on_ns > now_ns)
		return 1;
	return due < possible ? due : possible;
}

SEC("perf_event")
int dwell_sample(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = this_cpu();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!cpu)
		return 0;

	__u64 previous_ns = cpu->last_sample_ns;
	struct thread *thread = thread_find(task);

	cpu->last_sample_ns = now_ns;
	/* Lets the threshold fall again when no wait is being kept. */
	wait_budget_adjust(&cpu->budget, settings.budget_ppm, now_ns);
	if (!thread || !thread_check_scope(thread, task))
		return 0;

	struct capture *capture = capture_begin(context, SOURCE_SAMPLE);

	if (!capture)
		return 0;

	/* A thread that entered the scope while running has no time of getting the CPU. */
	__u64 ticks = ticks_since(previous_ns, thread->on_ns ?: now_ns, now_ns);

	thread_fill_key(thread, task, &capture->snapshot.key);
	capture->snapshot.key.cpu = (__s32)bpf_get_smp_processor_id();
	capture->snapshot.weights.ns[STATE_RUNNING] = ticks * settings.period_ns;
	capture->snapshot.weights.count[STATE_RUNNING] = ticks * COUNT_ONE;
	capture_finish(SOURCE_SAMPLE);
	capture_charge(&cpu->stats[SOURCE_SAMPLE], now_ns);
	return 0;
}
