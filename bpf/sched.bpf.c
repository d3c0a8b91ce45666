/* Off-CPU time. A stack does not change while its thread waits, so it is taken when the thread
 * resumes, once the wait's length has shown whether it is worth one. */
#include "capture.h"

/* What a snapshot costs the daemon, which the budget also pays for. */
enum {
	SNAPSHOT_HOST_NS = 20000
};

/* Scales the two parts of one wait, which is shorter than 2^30 ns, to stand for @weight_ns. */
static __always_inline void scale_wait(struct weights *weights, __u64 wait_ns, __u64 weight_ns)
{
	__u64 count = weight_ns * COUNT_ONE / wait_ns;

	weights->ns[STATE_BLOCKED] = weights->ns[STATE_BLOCKED] * weight_ns / wait_ns;
	weights->ns[STATE_RUNNABLE] = weight_ns - weights->ns[STATE_BLOCKED];
	weights->count[STATE_BLOCKED] = weights->count[STATE_BLOCKED] ? count : 0;
	weights->count[STATE_RUNNABLE] = weights->count[STATE_RUNNABLE] ? count : 0;
}

static __always_inline void end_wait(struct cpu_state *cpu, struct thread *thread, __u64 now_ns)
{
	__u64 from_ns = __sync_lock_test_and_set(&thread->credited_ns, 0);

	if (!from_ns || now_ns <= thread->off_ns)
		return;

	__u64 wait_ns = now_ns - thread->off_ns, threshold_ns = cpu->budget.threshold_ns;
	bool is_stall = wait_sampler_is_stall(&thread->sampler, &cpu->budget, settings.budget_ppm,
					      wait_ns, now_ns);
	bool is_swept = from_ns != thread->off_ns;
	__u64 weight_ns = 0;

	if (wait_ns < threshold_ns && !is_stall && !is_swept) {
		weight_ns = wait_sampler_weigh(&thread->sampler, wait_ns, threshold_ns);
		if (!weight_ns)
			return;
	}

	__u64 to_ns = now_ns > from_ns ? now_ns : from_ns;
	__u64 woken_ns = thread_runnable_since(thread, now_ns);
	__u64 split_ns = clamp_ns(woken_ns, from_ns, to_ns);
	struct kept_wait *kept = &cpu->kept_wait;

	kept->weights.ns[STATE_BLOCKED] = split_ns - from_ns;
	kept->weights.ns[STATE_RUNNABLE] = to_ns - split_ns;
	kept->weights.count[STATE_BLOCKED] = woken_ns > thread->off_ns ? COUNT_ONE : 0;
	kept->weights.count[STATE_RUNNABLE] = woken_ns < now_ns ? COUNT_ONE : 0;
	if (weight_ns)
		scale_wait(&kept->weights, wait_ns, weight_ns);
	kept->swept_wait_id = is_swept ? thread->off_ns : 0;
	kept->is_rescued = is_stall && wait_ns < threshold_ns;
	cpu->has_kept_wait = true;
}

/* The kernel skips a hook that would interrupt another BPF program or a map operation. */
static __always_inline void lose_kept_wait(struct cpu_state *cpu)
{
	cpu->has_kept_wait = false;
	weights_add(&cpu->stats[SOURCE_WAIT].lost, &cpu->kept_wait.weights);
	if (cpu->kept_wait.swept_wait_id)
		ring_count_drop();
}

SEC("tp_btf/sched_switch")
int dwell_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct thread *leaving = thread_find(previous), *arriving = thread_find(next);
	struct cpu_state *cpu = this_cpu();
	__u64 now_ns = 0;

	if (!cpu)
		return 0;
	cpu->switches++;
	if (cpu->has_kept_wait)
		lose_kept_wait(cpu);
	if (leaving && leaving->is_in_scope) {
		now_ns = bpf_ktime_get_ns();
		leaving->off_ns = now_ns;
		/* The task's own state, since the tracepoint's can miss a pending signal. */
		leaving->was_preempted = (bool)arguments[0] || task_is_awake(previous);
		/* Last, because the sweep trusts the rest once it sees this. */
		thread_publish_mark(leaving, now_ns);
	}
	if (arriving && arriving->is_in_scope) {
		now_ns = now_ns ?: bpf_ktime_get_ns();
		end_wait(cpu, arriving, now_ns);
		arriving->on_ns = now_ns;
	}
	return 0;
}

SEC("tp_btf/sched_waking")
int dwell_waking(__u64 *arguments)
{
	struct thread *thread = thread_find((void *)arguments[0]);

	if (thread && thread->is_in_scope)
		thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline int resume(void *context, bool is_kprobe)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu || !cpu->has_kept_wait)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);
	const struct kept_wait *kept = &cpu->kept_wait;
	__u64 start_ns = bpf_ktime_get_ns();

	if (!thread)
		return 0;
	cpu->has_kept_wait = false;
	if (!thread_check_scope(thread, task))
		return 0;

	struct capture *capture = capture_begin(context, SOURCE_WAIT, thread, task);

	if (!capture)
		return 0;
	if (is_kprobe)
		kprobe_recover_caller(context, &capture->record.stack);
	capture->snapshot.weights = kept->weights;
	capture->snapshot.swept_wait_id = kept->swept_wait_id;

	__u64 cost_ns = capture_finish(SOURCE_WAIT) ? SNAPSHOT_HOST_NS : 0;

	cost_ns += capture_charge(&cpu->stats[SOURCE_WAIT], start_ns);
	/* No threshold would spare a swept wait: it is the cost of a cut, once for each thread. */
	if (!kept->swept_wait_id) {
		cpu->budget.spent_ns += cost_ns;
		cpu->budget.rescue_debt_ns += kept->is_rescued ? cost_ns : 0;
		wait_budget_adjust(&cpu->budget, settings.budget_ppm, start_ns);
	}
	return 0;
}

/* The daemon loads one of these two. Both run in the resumed thread. The tracepoint also fires
 * when the scheduler did not switch, and then no wait has been kept. */
SEC("tp_btf/sched_exit_tp")
int dwell_resume(void *context)
{
	return resume(context, false);
}

SEC("kprobe")
int dwell_resume_kp(void *context)
{
	return resume(context, true);
}
