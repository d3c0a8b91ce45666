/* Threads and processes as they begin, move and end. An exec needs no program: it changes the
 * image's key, and perf reports it in order with the new mappings. */
#include "thread.h"

/* A frame of its own: the stack has no room for both a thread and the search for its cgroup. */
static __noinline struct thread *create_thread(struct task_struct *task,
					       const struct thread *creator)
{
	struct thread first = { 0 };

	return thread_create(task, creator, &first);
}

/* Unlike sched_process_fork, this also sees the threads that the kernel makes for a process. */
SEC("tp_btf/task_newtask")
int dwell_newtask(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0], *parent = bpf_get_current_task_btf();
	struct thread *creator = thread_find(parent);
	struct thread *thread = create_thread(task, creator);

	if (!thread || !thread_update_scope(thread, task))
		return 0;
	thread_begin_wait(thread, task, TASK_RUNNING, bpf_ktime_get_ns());
	if (thread->pid == thread->tid) {
		struct process_record record = { .image = thread_image(thread, task) };

		if (creator)
			record.parent = thread_image(creator, parent);
		ring_send(&record.header, RECORD_FORK, sizeof(record));
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int dwell_exit(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread *thread = thread_find(task);

	if (thread && thread->is_in_scope && !task->signal->live.counter) {
		struct process_record record = { .image = thread_image(thread, task) };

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
