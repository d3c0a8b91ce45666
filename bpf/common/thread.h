/* What is kept for each thread of the daemon's PID namespace, and whether it is in scope. */
#pragma once

#include "common/shared.h"
#include "common/throttle.h"

struct thread {
	/* How far the present wait has been credited; 0 while running. The sweep and sched_switch
	 * both move it atomically, so no time is credited twice. */
	__u64 credited_ns;
	__u64 on_ns, off_ns, woken_ns; /* the latest of each; off_ns is also the wait's ID */
	__s64 uncounted_ns, spare_ns;  /* its accounts: see ticks.h */
	__u32 off_state;               /* the task's, at off_ns */
	__u8 is_in_scope;
	__u8 was_preempted;

	/* The wake-up has weighed the blocked part of the present wait, and found
	 * blocked_weight_ns. */
	__u8 is_weighed : 1, is_rescued : 1, is_repeat : 1, is_waker_dropped : 1;
	__u64 blocked_weight_ns;
	struct throttle_stamp throttle;
	struct wait_sampler sampler;

	__u64 swept_wait_id; /* the wait whose stack a sweep has sent */
	__u64 swept_place;   /* see repeats.h */
	__u64 swept_stack;   /* the hash of that wait's user frames, or 0 */
	struct weights repeats;
	__u64 cgroup_id; /* for which is_in_scope was decided */
	__u64 unseen_ns; /* how long its first wait had lasted when it was first seen */
	__u64 start_ns;
	__u32 pid, tid;
	__u8 has_pid_ancestor;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} dwell_threads __weak SEC(".maps");

/* In scope.bpf.c. They take kernel addresses, since a global function cannot take pointers. */
int scope_read_ids(__u64 task_address, struct thread *thread);
int scope_has_pid_ancestor(__u64 task_address);
int scope_has_cgroup(__u64 cgroup_address);
int scope_announce_cgroup(__u64 cgroup_address, __u64 cgroup_id);

/* Hides a pointer's origin from the verifier, which accepts only a number as a number. */
#define kernel_address(pointer)                                                                    \
	({                                                                                         \
		__u64 typed_ = (__u64)(pointer), plain_;                                           \
		bpf_probe_read_kernel(&plain_, sizeof(plain_), &typed_);                           \
		plain_;                                                                            \
	})

static __always_inline struct thread *thread_find(struct task_struct *task)
{
	return bpf_task_storage_get(&dwell_threads, task, NULL, 0);
}

/* Whoever reads a wait's mark also sees what was written before it. x86-64 keeps stores in order,
 * and loads; on arm64 the only barriers that BPF has are its atomic operations. */
static __always_inline void thread_publish_mark(struct thread *thread, __u64 credited_ns)
{
#ifdef __TARGET_ARCH_arm64
	__sync_lock_test_and_set(&thread->credited_ns, credited_ns);
#else
	__asm__ volatile("" ::: "memory");
	thread->credited_ns = credited_ns;
#endif
}

static __always_inline __u64 thread_read_mark(struct thread *thread)
{
#ifdef __TARGET_ARCH_arm64
	return __sync_fetch_and_or(&thread->credited_ns, 0);
#else
	return *(volatile __u64 *)&thread->credited_ns;
#endif
}

static __always_inline struct process_key thread_process(const struct thread *thread,
							 struct task_struct *task)
{
	return (struct process_key){ thread->start_ns, thread->pid, task->self_exec_id };
}

/* Gives @task its storage, out of scope as yet. It allocates, so not under scheduler locks. @first
 * is scratch memory that starts as zeroes, and is too large for the stack. */
static __always_inline struct thread *
thread_create(struct task_struct *task, const struct thread *creator, struct thread *first)
{
	__u64 address = kernel_address(task);

	first->start_ns = task->group_leader->start_time;
	first->sampler.random = (__u64)bpf_get_prandom_u32() << 32;
	if (!scope_read_ids(address, first))
		return NULL;
	if (settings.pid_count)
		first->has_pid_ancestor =
			creator ? creator->has_pid_ancestor : scope_has_pid_ancestor(address);
	return bpf_task_storage_get(&dwell_threads, task, first, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* Decides the scope again if the task's cgroup has changed. Returns whether it has just entered. */
static __always_inline bool thread_update_scope(struct thread *thread, struct task_struct *task)
{
	struct cgroup *cgroup = task_cgroup(task);
	__u64 cgroup_id = cgroup->kn->id;

	if (cgroup_id == thread->cgroup_id)
		return false;

	bool was_in_scope = thread->is_in_scope;
	bool is_in_scope = thread->has_pid_ancestor ||
			   (settings.cgroup_count ? scope_has_cgroup(kernel_address(cgroup))
						  : !settings.pid_count);

	if (!was_in_scope) {
		thread->credited_ns = thread->uncounted_ns = thread->swept_place = 0;
		thread->repeats = (struct weights){ 0 };
		thread->on_ns = bpf_ktime_get_ns();
	}
	thread->cgroup_id = cgroup_id;
	thread->is_in_scope = is_in_scope;
	return is_in_scope && !was_in_scope;
}

/* Returns whether @task is in scope now, and tells the daemon if that is news. */
static __always_inline bool thread_check_scope(struct thread *thread, struct task_struct *task)
{
	if (thread_update_scope(thread, task)) {
		struct process_record record = { .process = thread_process(thread, task) };

		ring_send(&record.header, RECORD_ENTER_SCOPE, sizeof(record));
	}
	return thread->is_in_scope;
}

/* How long a thread that has the CPU has had it, or 0 if that is not known. A mark means that its
 * arrival was not seen, and that on_ns is an earlier one. */
static __always_inline __s64 thread_run_ns(const struct thread *thread, __u64 now_ns)
{
	return !thread->credited_ns && now_ns > thread->on_ns ? (__s64)(now_ns - thread->on_ns) : 0;
}

/* Returns how many periods the running thread's sample weighs, perhaps none. */
static __always_inline __u64 thread_take_ticks(struct thread *thread, struct ticks_clock *clock,
					       __u64 now_ns)
{
	__s64 run_ns = thread_run_ns(thread, now_ns);
	__u64 weight_ns = ticks_take_ns(clock, now_ns - run_ns, now_ns);
	__u64 ticks = ticks_round(&thread->spare_ns, settings.period_ns, weight_ns,
				  bpf_get_prandom_u32());

	if (!run_ns || run_ns >= TICKS_START_NS)
		return ticks;
	ticks = ticks_settle(ticks, settings.period_ns, thread->uncounted_ns + run_ns);
	thread->uncounted_ns -= (__s64)(ticks * settings.period_ns);
	return ticks;
}

/* Begins a wait, but for its mark. @state is the task's own, since the tracepoint's can miss a
 * pending signal. */
static __always_inline void thread_leave_cpu(struct thread *thread, struct task_struct *task,
					     __u32 state, __u64 now_ns)
{
	thread->off_ns = now_ns;
	thread->off_state = state;
	thread->was_preempted = state_is_awake(state);
	/* The wake-up does this for a thread that blocks. */
	if (state_is_awake(state))
		throttle_stamp(&thread->throttle, task);
	else
		thread->throttle = (struct throttle_stamp){ .queue = -1 };
	thread->is_weighed = thread->is_waker_dropped = false;
}

/* Begins the wait of a thread that was not seen leaving a CPU. */
static __always_inline void thread_begin_wait(struct thread *thread, struct task_struct *task,
					      __u32 state, __u64 now_ns)
{
	__u64 unseen_ns = state_is_awake(state) ? 0 : task_time_off_cpu(task);
	__u64 life_ns = now_ns - task->start_time;

	thread_leave_cpu(thread, task, state, now_ns);
	thread->on_ns = now_ns;
	thread->unseen_ns = unseen_ns < life_ns ? unseen_ns : life_ns;
	__sync_val_compare_and_swap(&thread->credited_ns, 0, now_ns);
}

static __always_inline __u64 thread_unseen_ns(const struct thread *thread)
{
	return thread->on_ns == thread->off_ns ? thread->unseen_ns : 0;
}

/* When the present wait stopped being blocked, or @otherwise_ns if no wake-up has been seen. A
 * wake-up can come between a thread's decision to sleep and its leaving the CPU. */
static __always_inline __u64 thread_runnable_since(const struct thread *thread, __u64 otherwise_ns)
{
	__u64 woken_ns = thread->woken_ns;

	if (thread->was_preempted)
		return thread->off_ns;
	if (woken_ns < thread->on_ns)
		return otherwise_ns;
	return woken_ns > thread->off_ns ? woken_ns : thread->off_ns;
}

static __always_inline __u64 clamp(__u64 value, __u64 least, __u64 most)
{
	return value < least ? least : value > most ? most : value;
}

/* Fills all of @key but its stack and CPU, and tells the daemon of a cgroup that it may not know.
 */
static __always_inline void thread_fill_key(const struct thread *thread, struct task_struct *task,
					    struct sample_key *key)
{
	__u64 *announced = announced_slot(cgroup_announcement(thread->cgroup_id));

	*key = (struct sample_key){
		.process = thread_process(thread, task),
		.cgroup_id = thread->cgroup_id,
		/* A thread that calls exec takes over its leader's ID. */
		.tid = task->pid == task->tgid ? thread->pid : thread->tid,
		.cpu = NO_CPU,
	};
	bpf_probe_read_kernel_str(key->comm, COMM_BYTES, task->group_leader->comm);
	bpf_probe_read_kernel_str(key->thread, COMM_BYTES, task->comm);
	if (announced && *announced != cgroup_announcement(thread->cgroup_id) &&
	    scope_announce_cgroup(kernel_address(task_cgroup(task)), thread->cgroup_id))
		*announced = cgroup_announcement(thread->cgroup_id);
}
