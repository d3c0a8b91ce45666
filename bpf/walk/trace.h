/* Takes the current thread's stack and counts a weight under it. */
#pragma once

#include "common/registers.h"
#include "common/thread.h"
#include "walk/read_uretprobes.h"

/* The stack is read in aligned blocks: one copy costs far less than many small ones, and a block
 * never crosses into a page that might be unmapped. */
enum {
	STACK_BLOCK_BYTES = 2048,
	SNAPSHOT_MAX_BLOCKS = (256 << 10) / STACK_BLOCK_BYTES,
};

/* The loop's state lives in map memory, where the verifier does not try to follow its values. */
struct unwinder {
	struct walk walk;
	struct unwind_rule rule;
	struct process_code code;
	struct pool_mapping mapping; /* the latest one found */
	__u64 frame;
	__u64 source;
	__u64 block_address;
	__u64 block[STACK_BLOCK_BYTES / 8];
	__u32 uretprobe_count;
	struct uretprobe uretprobes[MAX_URETPROBES];
};

/* The latest call of a runtime's program: see dispatch.h. */
struct runtime_call {
	__u64 context; /* of the calling program, for as long as the call lasts */
	__u32 runtime; /* enum runtime_id */
	__u32 task;    /* enum runtime_task */

	/* For RUNTIME_WALK_THREAD, what the kernel knows of the thread and its process. */
	__u64 thread_pointer;
	__u64 exe_inode; /* its address, which only tells executables apart */
	__u64 start_code, mmap_base;
};

struct trace {
	struct runtime_call call;
	struct unwinder unwinder;
	struct snapshot_record snapshot; /* its key, weights and note are those of every trace */
	struct stack_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SOURCE_COUNT);
	__type(key, __u32);
	__type(value, struct trace);
} dwell_traces __weak SEC(".maps");

/* In walk.bpf.c. */
int walk_fetch_block(struct unwinder *unwinder, __u64 address);
/* In count.bpf.c. Returns whether the walk was left to user space. */
int count_trace(__u32 source);
/* Sends the trace's note, or counts its weights, under the stack that its key has. */
int count_weights(__u32 source);
/* Both set the record's hash, and the second returns whether the daemon has, or is sure
 * to get, the frames. */
int count_hash_stack(struct stack_record *record);
int count_announce_stack(struct trace *trace);
/* Returns whether there was room. */
int count_send_snapshot(struct trace *trace);

static __always_inline struct trace *trace_for(__u32 source)
{
	return bpf_map_lookup_elem(&dwell_traces, &source);
}

/* Sets the trace's kernel frames, if it @is_in_kernel. The caller adds the key, and the weights or
 * the note. */
static __always_inline struct trace *trace_begin(void *context, bool is_in_kernel, __u32 source)
{
	struct trace *trace = trace_for(source);

	if (!trace)
		return NULL;

	struct stack *stack = &trace->record.stack;
	long size = is_in_kernel ? bpf_get_stack(context, stack->frames,
						 MAX_KERNEL_FRAMES * sizeof(__u64), 0)
				 : 0;

	stack->shape = (struct stack_shape){ .kernel_count = size > 0 ? size / sizeof(__u64) : 0 };

	return trace;
}

static __always_inline bool trace_add_user_frame(struct trace *trace, __u64 frame)
{
	struct stack *stack = &trace->record.stack;
	__u64 index = opaque(stack_frame_count(&stack->shape));

	if (index >= MAX_FRAMES)
		return false;
	stack->frames[index] = frame;
	stack->shape.user_count++;
	return true;
}

/* Returns the time since @start_ns. */
static __always_inline __u64 trace_charge(struct source_stats *stats, __u64 start_ns)
{
	__u64 spent_ns = bpf_ktime_get_ns() - start_ns;

	stats->spent_ns += spent_ns;
	if (spent_ns > stats->longest_ns)
		stats->longest_ns = spent_ns;
	return spent_ns;
}
