/* Off-CPU time. A stack does not change while its thread waits, so it is taken when the thread
 * resumes, once the wait's length has shown whether it is worth one. Its waker's stack is taken at
 * the wake-up, if the blocked part is worth it. */
#include "events/facts.h"
#include "events/repeats.h"
#include "events/waker.h"

struct kernel_landmarks landmarks = { 0 };

struct runtime_array dwell_on_resume SEC(".maps");

/* What the daemon spends on a snapshot and on a note, which the budget also pays for. New
 * frames and cold caches make a walk slow, and its note costly too. */
enum {
	SNAPSHOT_USERSPACE_NS = 20000,
	NOTE_USERSPACE_NS = 1000,
	WALK_NS_PER_USERSPACE_NS = 8,
};

__noinline int sched_adjust_budget(__u64 now_ns)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		wait_budget_adjust(&cpu->budget, settings.budget_ppm, now_ns);
	return 0;
}

/* Returns the threshold for the present wait of @task, and notes whether that is a repeat. */
static __always_inline __u64 find_threshold(struct cpu_state *cpu, struct thread *thread,
					    struct task_struct *task, __u64 now_ns)
{
	/* Lets the threshold fall again when no wait is being kept. */
	if (wait_budget_is_due(&cpu->budget, now_ns))
		sched_adjust_budget(now_ns);

	__u64 threshold_ns = cpu->budget.threshold_ns;

	thread->is_repeat = threshold_ns > WAIT_LONG_NS && repeats_include(thread, task, now_ns);
	if (threshold_ns <= WAIT_LONG_NS)
		return threshold_ns;
	return wait_threshold_of(threshold_ns, thread->is_repeat, task->signal->live.counter);
}

/* Returns the time that the blocked or the runnable part of a wait stands for: its own length if it
 * is kept exactly, else mostly 0. */
static __always_inline __u64 weigh_part(struct cpu_state *cpu, struct thread *thread, __u64 part_ns,
					enum wait_kind kind, __u64 threshold_ns, __u64 now_ns)
{
	/* The moment between a wake-up and the CPU says nothing about a thread's usual waits. */
	bool is_telling =
		kind != WAIT_KIND_RUNNABLE || thread->was_preempted || part_ns >= WAIT_STALL_NS;
	bool is_stall =
		is_telling && wait_sampler_is_stall(&thread->sampler, &cpu->budget,
						    settings.budget_ppm, part_ns, kind, now_ns);

	thread->is_rescued = is_stall && part_ns < threshold_ns;
	if (part_ns >= threshold_ns || is_stall)
		return part_ns;
	return wait_sampler_weigh(&thread->sampler, part_ns, threshold_ns);
}

/* A sampled part is shorter than 2^36 ns, and so is its weight. */
static __always_inline __u64 count_part(__u64 part_ns, __u64 weight_ns)
{
	if (!part_ns || !weight_ns)
		return 0;
	return weight_ns == part_ns ? COUNT_ONE : weight_ns * COUNT_ONE / part_ns;
}

static __always_inline void end_wait(struct cpu_state *cpu, struct thread *thread,
				     struct task_struct *task, __u64 now_ns)
{
	__u64 from_ns = __sync_lock_test_and_set(&thread->credited_ns, 0), off_ns = thread->off_ns;

	if (!from_ns || now_ns <= off_ns)
		return;

	__u64 woken_ns = clamp(thread_runnable_since(thread, now_ns), off_ns, now_ns);
	__u64 blocked_ns = woken_ns - off_ns, runnable_ns = now_ns - woken_ns;
	__u64 threshold_ns = find_threshold(cpu, thread, task, now_ns);
	__u64 waker_ns = blocked_ns, runnable_weight_ns = runnable_ns;
	bool is_swept = from_ns != off_ns;

	if (thread->is_weighed)
		waker_ns = thread->blocked_weight_ns;
	else if (blocked_ns && !is_swept)
		waker_ns = weigh_part(cpu, thread, blocked_ns, WAIT_KIND_BLOCKED, threshold_ns,
				      now_ns);

	/* Once there is a stack for certain, the rest of the wait need not be left to chance. */
	bool is_exact = is_swept || (blocked_ns && waker_ns == blocked_ns);
	bool is_repeat = !is_exact && thread->is_repeat &&
			 !throttle_has_held(&thread->throttle, task, runnable_ns);

	if (!is_exact)
		runnable_weight_ns = weigh_part(cpu, thread, runnable_ns, WAIT_KIND_RUNNABLE,
						threshold_ns, now_ns);
	if (is_repeat) {
		repeats_add(thread, STATE_BLOCKED, blocked_ns);
		repeats_add(thread, STATE_RUNNABLE, runnable_ns);
	}
	if (!waker_ns && !runnable_weight_ns && !is_swept)
		return;

	__u64 to_ns = now_ns > from_ns ? now_ns : from_ns;
	__u64 split_ns = clamp(woken_ns, from_ns, to_ns);
	struct kept_wait *kept = &cpu->kept_wait;

	kept->weights.ns[STATE_BLOCKED] = is_swept ? split_ns - from_ns : waker_ns;
	kept->weights.ns[STATE_RUNNABLE] = is_swept ? to_ns - split_ns : runnable_weight_ns;
	kept->weights.count[STATE_BLOCKED] =
		count_part(blocked_ns, is_swept ? blocked_ns : waker_ns);
	kept->weights.count[STATE_RUNNABLE] = count_part(runnable_ns, runnable_weight_ns);
	kept->note = (struct wait_note){ .wait_id = off_ns,
					 .tid = thread->tid,
					 .role = NOTE_RESUME,
					 .is_swept = is_swept,
					 .is_repeat = is_repeat,
					 .is_waker_dropped = thread->is_waker_dropped,
					 .blocked_ns = blocked_ns,
					 .runnable_ns = runnable_ns,
					 .unseen_ns = thread_unseen_ns(thread),
					 .waker_ns = waker_ns };
	kept->is_rescued = thread->is_rescued;
	cpu->has_kept_wait = true;
}

/* Counts @lost for the thread that is leaving the CPU. No wait is being walked meanwhile, so that
 * trace is free. */
__noinline int sched_count_loss(const struct kept_wait *lost, __u32 cause)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);
	struct trace *trace = trace_for(SOURCE_WAIT);

	if (!lost || !thread || !trace)
		return 0;
	thread_fill_key(thread, task, &trace->snapshot.key);
	trace->snapshot.key.stack = cause;
	trace->snapshot.weights = lost->weights;
	trace->snapshot.note = lost->note;
	return count_weights(SOURCE_WAIT);
}

static __always_inline void end_run(struct cpu_state *cpu, struct thread *thread, __u64 now_ns)
{
	__s64 run_ns = thread_run_ns(thread, now_ns);
	__u64 period_ns = settings.period_ns, lost_ns = run_ns;

	if (!cpu->is_clock_stopped)
		lost_ns = ticks_end_run(&thread->uncounted_ns, period_ns, run_ns) * period_ns;
	if (!lost_ns)
		return;

	struct kept_wait lost = { .weights.ns[STATE_RUNNING] = lost_ns,
				  .weights.count[STATE_RUNNING] = lost_ns * COUNT_ONE / period_ns };

	sched_count_loss(&lost, cpu->is_clock_stopped ? LOSS_CLOCK_STOPPED : LOSS_SHORT_RUNS);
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
	/* The kernel skips a hook that would interrupt another BPF program or a map operation. */
	if (cpu->has_kept_wait) {
		cpu->has_kept_wait = false;
		sched_count_loss(&cpu->kept_wait, LOSS_HOOK_SKIPPED);
	}
	if (leaving && leaving->is_in_scope) {
		now_ns = bpf_ktime_get_ns();
		end_run(cpu, leaving, now_ns);
		thread_leave_cpu(leaving, previous,
				 (bool)arguments[0] ? TASK_RUNNING : previous->__state, now_ns);
		/* Last, because the sweep and the wake-up trust the rest once they see this. */
		thread_publish_mark(leaving, now_ns);
	}
	if (arriving && arriving->is_in_scope) {
		now_ns = now_ns ?: bpf_ktime_get_ns();
		end_wait(cpu, arriving, next, now_ns);
		arriving->on_ns = now_ns;
	}
	return 0;
}

/* No threshold would spare a swept wait: it is the cost of a cut, once for each thread. */
static __always_inline void charge_budget(struct cpu_state *cpu, struct task_struct *task,
					  __u64 walk_ns, bool is_snapshot, bool is_rescued,
					  __u64 now_ns)
{
	__u64 cost_ns = walk_ns + walk_ns / WALK_NS_PER_USERSPACE_NS +
			(is_snapshot ? SNAPSHOT_USERSPACE_NS : NOTE_USERSPACE_NS);

	wait_budget_charge(&cpu->budget, cost_ns, is_rescued);
	if (!is_rescued && task->signal->live.counter >= WAIT_CROWD_THREADS)
		wait_budget_blame_crowd(&cpu->budget, cost_ns);
	sched_adjust_budget(now_ns);
}

SEC("tp_btf/sched_waking")
int dwell_waking(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread *thread = thread_find(task);

	if (!thread || !thread->is_in_scope)
		return 0;

	/* Without a mark the thread has not left its CPU yet, and may not at all. */
	__u64 from_ns = thread_read_mark(thread), now_ns = bpf_ktime_get_ns();
	struct cpu_state *cpu = this_cpu();

	thread->woken_ns = now_ns;
	if (!cpu || !from_ns || thread->was_preempted || now_ns <= thread->off_ns)
		return 0;

	__u64 blocked_ns = now_ns - thread->off_ns;
	bool is_swept = from_ns != thread->off_ns;
	enum wait_kind kind = blocked_ns >= WAIT_STALL_NS && facts_show_mutex(task)
				      ? WAIT_KIND_CONTENDED
				      : WAIT_KIND_BLOCKED;

	if (kernel_throttles_queues())
		throttle_stamp(&thread->throttle, task);

	__u64 threshold_ns = find_threshold(cpu, thread, task, now_ns);

	thread->blocked_weight_ns =
		is_swept ? blocked_ns
			 : weigh_part(cpu, thread, blocked_ns, kind, threshold_ns, now_ns);
	thread->is_weighed = true;
	if (!thread->blocked_weight_ns)
		return 0;
	facts_note_wakeup(thread, task);

	bool is_snapshot = waker_trace(arguments, thread);
	__u64 walk_ns = trace_charge(&cpu->stats[SOURCE_WAKER], now_ns);

	if (!is_swept)
		charge_budget(cpu, task, walk_ns, is_snapshot, thread->is_rescued, now_ns);
	return 0;
}

/* Returns 0 if the walk was left to user space. The kernel's frames would not do: they change
 * whenever another tracer attaches to the hook. */
__noinline __u64 sched_hash_user_frames(const struct stack *stack)
{
	__u64 hash = 0;

	if (!stack || stack->shape.end == WALK_NOT_LOADED)
		return 0;
	for (__u64 i = 0; i < MAX_FRAMES; i++) {
		__u64 index = opaque(stack->shape.kernel_count + i);

		if (opaque(i) >= stack->shape.user_count || index >= MAX_FRAMES)
			break;
		hash = hash_mix(hash, stack->frames[index]);
	}
	return hash;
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

	struct trace *trace = trace_begin(context, true, SOURCE_WAIT);

	if (!trace)
		return 0;

	struct stack *stack = &trace->record.stack;
	struct wait_facts *facts = &trace->snapshot.key.facts;

	if (is_kprobe)
		kprobe_recover_caller(context, stack);
	thread_fill_key(thread, task, &trace->snapshot.key);
	facts->scheduler_entry =
		facts_find_scheduler_entry(stack->frames, stack->shape.kernel_count, false);
	facts_gather(thread, task, facts);
	if (throttle_has_held(&thread->throttle, task, kept->note.runnable_ns))
		facts->flags |= WAIT_THROTTLED;
	trace->snapshot.weights = kept->weights;
	trace->snapshot.note = kept->note;
	walk_user_stack(context, &dwell_on_resume, trace, SOURCE_WAIT);

	bool is_snapshot = count_trace(SOURCE_WAIT);
	__u64 walk_ns = trace_charge(&cpu->stats[SOURCE_WAIT], start_ns);
	__u64 hash = sched_hash_user_frames(stack);

	if (kept->note.is_swept)
		thread->swept_stack = hash;
	else
		repeats_check(thread, task, hash, start_ns);
	/* Then the daemon may never get the stack that repeats would go under. */
	if (kept->note.is_swept && trace->snapshot.note.is_dropped)
		thread->swept_place = 0;
	if (!kept->note.is_swept)
		charge_budget(cpu, task, walk_ns, is_snapshot, kept->is_rescued, start_ns);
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
