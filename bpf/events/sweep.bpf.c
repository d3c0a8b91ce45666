/* The sweep visits every thread at a cut. It adopts those that are older than the daemon, and
 * credits the waits that are still going on. It reads no user memory, so it never sleeps. */
#include "events/facts.h"
#include "events/repeats.h"
#include "walk/read_uretprobes.h"

/* A younger wait is left to the resume hook, and to the next window: it is likely to be over
 * before the daemon could read its stack. */
enum {
	SWEEP_MIN_WAIT_NS = 1000 * 1000
};

/* Waits are credited up to this time, which the daemon sets. */
__u64 sweep_until_ns = 0;

/* One sweep runs at a time. */
static struct swept_record record;
static struct thread first;
static struct uretprobe uretprobes[MAX_URETPROBES];

/* Returns the size of the record, without the uretprobes. */
static __always_inline __u64 add_stack(const struct thread *thread, struct task_struct *task)
{
	long size = bpf_get_task_stack(task, record.frames, sizeof(record.frames), 0);

	if (size < 0 || size > (long)sizeof(record.frames))
		size = 0;
	record.shape = (struct stack_shape){ .kernel_count = size / sizeof(__u64),
					     .end = user_walk_start(task, &record.context.walk) };
	user_context_complete(task, &record.context);
	record.context.uretprobe_count = uretprobes_read(task, &record.context.walk, uretprobes);
	record.key.facts.scheduler_entry =
		facts_find_scheduler_entry(record.frames, size / sizeof(__u64), true);
	facts_gather(thread, task, &record.key.facts);
	return sizeof(record) - sizeof(record.frames) + size;
}

/* Returns the time from which the record credits, or 0 if it does not. */
static __always_inline __u64 add_wait(struct thread *thread, struct task_struct *task)
{
	__u64 from_ns = thread_read_mark(thread), to_ns = sweep_until_ns;

	record.wait_id = record.runnable_age_ns = record.blocked_age_ns = 0;
	record.state = STATE_RUNNING;
	if (task_is_on_cpu(task))
		return 0;
	if (!from_ns)
		thread_begin_wait(thread, task, task->__state, record.header.time_ns);

	/* A wake-up from before the wait may be left over from one that never came to a switch. */
	bool is_runnable = task_is_awake(task) || thread->was_preempted;
	__u64 off_ns = thread->off_ns < to_ns ? thread->off_ns : to_ns;
	__u64 woken_ns =
		is_runnable ? clamp(thread_runnable_since(thread, to_ns), off_ns, to_ns) : to_ns;

	record.state = is_runnable ? STATE_RUNNABLE : STATE_BLOCKED;
	record.blocked_age_ns = woken_ns - off_ns + thread_unseen_ns(thread);
	record.runnable_age_ns = to_ns - woken_ns;
	if (is_runnable && throttle_has_held(&thread->throttle, task, record.runnable_age_ns))
		record.key.facts.flags = WAIT_THROTTLED;
	record.key.facts.flags |= facts_of_stop(thread, task);
	if (!from_ns || from_ns >= to_ns || off_ns + SWEEP_MIN_WAIT_NS > to_ns)
		return 0;

	__u64 split_ns = clamp(woken_ns, from_ns, to_ns);

	record.wait_id = thread->off_ns;
	record.blocked_ns = split_ns - from_ns;
	record.runnable_ns = to_ns - split_ns;
	return from_ns;
}

SEC("iter/task")
int dwell_sweep(struct bpf_iter__task *context)
{
	struct seq_file *out = context->meta->seq;
	struct task_struct *task = context->task;

	if (!task || (task->__state & TASK_DEAD))
		return 0;

	struct thread *thread = thread_find(task) ?: thread_create(task, NULL, &first);

	if (!thread)
		return 0;
	thread_update_scope(thread, task);
	if (!thread->is_in_scope)
		return 0;

	record.code_pages = task->flags & PF_KTHREAD ? 0 : task->mm->exec_vm;
	thread_fill_key(thread, task, &record.key);
	/* After the key, so that a process is never seen before the exec that starts it. */
	record.header = record_header(RECORD_SWEPT, 0);
	repeats_take(thread, &record.repeats);

	__u64 from_ns = add_wait(thread, task);
	__u64 place = repeats_hash_place(thread, task);
	bool is_new = from_ns && thread->swept_wait_id != record.wait_id;
	__u64 size =
		is_new ? add_stack(thread, task) : __builtin_offsetof(struct swept_record, context);
	__u64 uretprobe_bytes = uretprobes_bytes(is_new ? record.context.uretprobe_count : 0);

	record.header.size_bytes = size + uretprobe_bytes;
	/* When the output is full the kernel discards it and visits the task again, so the mark
	 * moves only after the write. If it does move, the thread has not run since it was read. */
	if (size > sizeof(record) || bpf_seq_write(out, &record, size) ||
	    bpf_seq_write(out, uretprobes, uretprobe_bytes)) {
		repeats_put_back(thread, &record.repeats);
		return 0;
	}
	if (!from_ns)
		return 0;
	if (__sync_val_compare_and_swap(&thread->credited_ns, from_ns, sweep_until_ns) == from_ns) {
		thread->swept_wait_id = record.wait_id;
		thread->swept_place = place;
	} else {
		record.header = record_header(RECORD_SWEPT_TOO_LATE, sizeof(record.header));
		if (bpf_seq_write(out, &record.header, sizeof(record.header)))
			repeats_put_back(thread, &record.repeats);
	}
	return 0;
}
