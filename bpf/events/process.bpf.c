/* Threads and processes as they begin, move and end. An exec needs no program: it changes the
 * process's key, and perf reports it in order with the new mappings. */
#include "events/repeats.h"

/* Scratch memory for thread_create(). */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread);
} dwell_newborn SEC(".maps");

/* Unlike sched_process_fork, this also sees the threads that the kernel makes for a process. */
SEC("tp_btf/task_newtask")
int dwell_newtask(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0], *parent = bpf_get_current_task_btf();
	struct thread *creator = thread_find(parent);
	struct thread *first = bpf_map_lookup_elem(&dwell_newborn, &(__u32){ 0 });
	struct thread *thread = first ? thread_create(task, creator, first) : NULL;

	if (!thread || !thread_update_scope(thread, task))
		return 0;
	thread_begin_wait(thread, task, TASK_RUNNING, bpf_ktime_get_ns());
	if (thread->pid == thread->tid) {
		struct process_record record = { .process = thread_process(thread, task) };

		if (creator)
			record.parent = thread_process(creator, parent);
		ring_send(&record.header, RECORD_FORK, sizeof(record));
	}
	return 0;
}

/* No sweep will come for them. */
static __always_inline void send_repeats(struct thread *thread, struct task_struct *task)
{
	struct note_record record = { .note.role = NOTE_EXIT };
	struct cpu_state *cpu = this_cpu();

	thread->swept_place = 0;
	repeats_take(thread, &record.weights);
	thread_fill_key(thread, task, &record.key);
	if (ring_send(&record.header, RECORD_NOTE, sizeof(record)) || !cpu)
		return;
	for (int state = 0; state < STATE_COUNT; state++)
		__sync_fetch_and_add(&cpu->stats[SOURCE_WAIT].lost.ns[state],
				     record.weights.ns[state]);
}

SEC("tp_btf/sched_process_exit")
int dwell_exit(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread *thread = thread_find(task);

	if (!thread || !thread->is_in_scope)
		return 0;
	if (thread->repeats.ns[STATE_BLOCKED] || thread->repeats.ns[STATE_RUNNABLE])
		send_repeats(thread, task);
	if (!task->signal->live.counter) {
		struct process_record record = { .process = thread_process(thread, task) };

		ring_send(&record.header, RECORD_EXIT, sizeof(record));
	}
	return 0;
}

/* Fires once for a whole process. Its other threads learn of the move when they are next sampled,
 * or from the sweep that this asks for. */
SEC("tp_btf/cgroup_attach_task")
int dwell_moved(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[2];
	struct thread *thread = thread_find(task);

	if (!thread)
		return 0;

	bool was_in_scope = thread->is_in_scope;
	bool is_in_scope = thread_check_scope(thread, task);

	if (is_in_scope && !was_in_scope && !task_is_on_cpu(task))
		thread_begin_wait(thread, task, task->__state, bpf_ktime_get_ns());
	if (is_in_scope != was_in_scope && task->signal->live.counter > 1) {
		struct record record;

		ring_send(&record, RECORD_SWEEP_WANTED, sizeof(record));
	}
	return 0;
}
