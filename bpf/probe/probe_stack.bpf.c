/* The stack of an event or a call.
 *
 * A new process can hit a probe a thousand times before the kernel has its tables, and so many
 * snapshots would not fit in the ring. But a walk depends only on the words that are addresses, so
 * hits that agree in those have one stack. They are counted under a hash of these words, and only
 * the first sends a snapshot. */
#include "probe/probe.h"

enum {
	/* Mappings lie above this, unless the program itself does not. */
	LOWEST_MAPPING = 4 << 20
};

struct fingerprint {
	__u64 hash;
	__u64 sp, stack_bytes;
	__u64 lowest, heap, heap_bytes;
};

__noinline int probe_mix_word(struct fingerprint *print, __u64 word, __u64 place)
{
	if (!print)
		return 0;

	/* On arm64 a return address may be signed in its top bits. */
	bool may_be_code = word >= print->lowest && word - print->heap >= print->heap_bytes &&
			   (UNWIND_ARM64 || !(word >> FRAME_ADDRESS_BITS));

	if (place >= print->sp && (may_be_code || word - print->sp < print->stack_bytes))
		print->hash = hash_mix(print->hash + place, word);
	return 0;
}

__noinline int probe_mix_block(struct fingerprint *print, struct unwinder *unwinder, __u64 address)
{
	if (!unwinder || walk_fetch_block(unwinder, address))
		return 0;
	for (__u64 i = 0; i < STACK_BLOCK_BYTES / 8; i++)
		probe_mix_word(print, unwinder->block[i], address + 8 * i);
	return 0;
}

/* The walk so far, and all that the rest of it can read. */
__noinline int probe_fingerprint(struct trace *trace)
{
	if (!trace)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct unwinder *unwinder = &trace->unwinder;
	struct user_context *context = &trace->snapshot.context;
	const struct process_key *process = &trace->snapshot.key.process;
	const struct walk *walk = &unwinder->walk;

	context->walk = *walk;
	user_context_complete(task, context);
	count_hash_stack(&trace->record);

	struct fingerprint print = {
		.hash = hash_mix(hash_mix(trace->record.hash, process->start_ns + process->exec_id),
				 hash_mix(probe_control.id << 32 | process->pid, walk->pc)),
		.sp = walk->registers[UNWIND_SP],
		.stack_bytes = context->stack_bytes,
		.lowest = clamp(task->mm->start_code, 0, LOWEST_MAPPING),
		.heap = task->mm->start_brk,
		.heap_bytes = task->mm->brk - task->mm->start_brk,
	};
	__u64 address = print.sp & ~(STACK_BLOCK_BYTES - 1ULL);

	probe_mix_word(&print, print.sp, -1ULL);
	probe_mix_word(&print, walk->registers[UNWIND_FP], -2ULL);
	probe_mix_word(&print, walk->registers[UNWIND_BASE], -3ULL);
#if UNWIND_ARM64
	probe_mix_word(&print, walk->registers[UNWIND_ARM64_LR], -4ULL);
#endif
	for (__u32 i = 0; i < MAX_URETPROBES && i < opaque(unwinder->uretprobe_count); i++)
		probe_mix_word(&print, unwinder->uretprobes[i].pc, unwinder->uretprobes[i].sp);
	for (__u64 i = 0; i < SNAPSHOT_MAX_BLOCKS; i++, address += STACK_BLOCK_BYTES)
		if (address > print.sp + print.stack_bytes ||
		    probe_mix_block(&print, unwinder, address))
			break;
	trace->snapshot.key.stack = stack_provisional(print.hash);
	return 0;
}

static __always_inline bool leave_to_userspace(struct trace *trace, struct thread *thread,
					       struct task_struct *task)
{
	struct snapshot_record *snapshot = &trace->snapshot;

	thread_fill_key(thread, task, &snapshot->key);
	probe_fingerprint(trace);

	__u64 *announced = announced_slot(snapshot->key.stack);

	if (!announced)
		return false;
	if (*announced == snapshot->key.stack)
		return true;
	snapshot->note = (struct wait_note){ .wait_id = probe_control.id, .role = NOTE_PROBE };
	if (ring_is_past(RING_MARK_PROBE_SNAPSHOTS, 0) || !count_send_snapshot(trace))
		return false;
	*announced = snapshot->key.stack;
	return true;
}

__noinline int probe_set_stack(struct trace *trace)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);

	if (!trace || !thread)
		return 0;
	if (trace->record.stack.shape.end != WALK_NOT_LOADED ||
	    !leave_to_userspace(trace, thread, task))
		count_set_stack(trace);
	return 0;
}
