/* On-CPU time: a sample of whoever runs, at each tick of every CPU's perf clock. */
#include "capture.h"
#include "ticks.h"

/* A sample stands for the missed ticks only since its thread got the CPU. */
static __always_inline __u64 ticks_of_thread(__u64 due, __u64 on_ns, __u64 now_ns)
{
	__u64 possible = on_ns > now_ns ? 1 : (now_ns - on_ns) / settings.period_ns + 1;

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

	__u64 due = ticks_take(&cpu->counted_ns, settings.period_ns, now_ns);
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
	__u64 ticks = ticks_of_thread(due, thread->on_ns ?: now_ns, now_ns);

	thread_fill_key(thread, task, &capture->snapshot.key);
	capture->snapshot.key.cpu = (__s32)bpf_get_smp_processor_id();
	capture->snapshot.weights.ns[STATE_RUNNING] = ticks * settings.period_ns;
	capture->snapshot.weights.count[STATE_RUNNING] = ticks * COUNT_ONE;
	capture_finish(SOURCE_SAMPLE);
	capture_charge(&cpu->stats[SOURCE_SAMPLE], now_ns);
	return 0;
}
