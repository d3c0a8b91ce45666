/* Where a trace goes: into the counts, or to user space if the kernel could not finish its walk. */
#include "walk/count.h"

enum {
	/* An epilogue's rule can still point at a register that was popped. */
	RED_ZONE_BYTES = 128,
	/* For each process and CPU, past RING_MARK_STACKS. A CPU has about 1 MB of the ring. */
	SPARE_STACK_BYTES = 32 << 10,
};

struct counts {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct sample_key));
	__uint(value_size, sizeof(struct weights));
};

/* Holds one of two maps. Replacing it waits for the programs that may still use the other. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct counts);
} dwell_counts SEC(".maps");

static __always_inline __u64 frames_bytes(const struct stack *stack)
{
	__u64 count = opaque(stack_frame_count(&stack->shape));

	return (count < MAX_FRAMES ? count : MAX_FRAMES) * sizeof(__u64);
}

/* Snapshots may fill half of the ring, so that there is always room for the small records. */
__noinline int count_send_snapshot(struct trace *trace)
{
	if (!trace)
		return false;

	struct snapshot_record *snapshot = &trace->snapshot;
	struct stack *stack = &trace->record.stack;
	struct unwinder *unwinder = &trace->unwinder;

	snapshot->context.walk = unwinder->walk;
	snapshot->context.uretprobe_count = unwinder->uretprobe_count;
	user_context_complete(bpf_get_current_task_btf(), &snapshot->context);

	__u64 sp = snapshot->context.walk.registers[UNWIND_SP];
	__u64 address = (sp - RED_ZONE_BYTES) & ~(STACK_BLOCK_BYTES - 1ULL);
	__u64 blocks = (sp + snapshot->context.stack_bytes - address) / STACK_BLOCK_BYTES + 1;
	__u32 uretprobes_at = sizeof(*snapshot) + frames_bytes(stack);
	__u32 at = uretprobes_at + uretprobes_bytes(unwinder->uretprobe_count);
	__u32 size = at + (blocks < SNAPSHOT_MAX_BLOCKS ? blocks : SNAPSHOT_MAX_BLOCKS) *
				  STACK_BLOCK_BYTES;
	struct bpf_dynptr out;

	if (ring_is_past(RING_MARK_SNAPSHOTS, size))
		return false;
	if (bpf_ringbuf_reserve_dynptr(&dwell_ring, size, 0, &out)) {
		bpf_ringbuf_discard_dynptr(&out, BPF_RB_NO_WAKEUP);
		return false;
	}
	snapshot->header = record_header(RECORD_SNAPSHOT, size);
	snapshot->address = address;
	snapshot->shape = stack->shape;
	bpf_dynptr_write(&out, 0, snapshot, sizeof(*snapshot), 0);
	bpf_dynptr_write(&out, sizeof(*snapshot), stack->frames, frames_bytes(stack), 0);
	bpf_dynptr_write(&out, uretprobes_at, unwinder->uretprobes,
			 uretprobes_bytes(unwinder->uretprobe_count), 0);
	/* A block that cannot be read, such as the untouched part of a large frame, is zeroes. */
	for (__u64 i = 0; i < SNAPSHOT_MAX_BLOCKS; i++) {
		void *block = bpf_dynptr_data(&out, at + i * STACK_BLOCK_BYTES, STACK_BLOCK_BYTES);

		if (!block)
			break;
		bpf_probe_read_user(block, STACK_BLOCK_BYTES,
				    (void *)(address + i * STACK_BLOCK_BYTES));
	}
	bpf_ringbuf_submit_dynptr(&out, ring_flags(true));
	return true;
}

__noinline int count_hash_stack(struct stack_record *record)
{
	if (record)
		record->hash = stack_hash(&record->stack.shape, record->stack.frames);
	return 0;
}

/* Keeps a process with ever new stacks from filling the ring for its neighbours. */
static __always_inline bool may_send_stack(__u64 pid, __u32 size_bytes)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return false;

	__u32 *low = &cpu->stack_bytes[0][pid % STACK_SENDER_SLOTS];
	__u32 *high = &cpu->stack_bytes[1][pid / STACK_SENDER_SLOTS % STACK_SENDER_SLOTS];

	if (!ring_is_past(RING_MARK_STACKS, 0)) {
		*low = *high = 0;
		return true;
	}
	if (*low >= SPARE_STACK_BYTES && *high >= SPARE_STACK_BYTES) {
		__sync_fetch_and_add(&cpu->refused_stacks, 1);
		return false;
	}
	*low += size_bytes;
	*high += size_bytes;
	return true;
}

__noinline int count_announce_stack(struct trace *trace)
{
	if (!trace)
		return false;

	struct stack_record *record = &trace->record;

	count_hash_stack(record);
	record->pid = trace->snapshot.key.process.pid;

	__u64 *announced = announced_slot(record->hash);

	if (!announced)
		return false;
	if (*announced == record->hash)
		return true;

	__u32 size_bytes =
		sizeof(*record) - sizeof(record->stack.frames) + frames_bytes(&record->stack);

	if (!may_send_stack(record->pid, size_bytes) ||
	    !ring_send(&record->header, RECORD_STACK, size_bytes))
		return false;
	*announced = record->hash;
	return true;
}

static __always_inline void add_to_weights(void *sum, const void *weights)
{
	weights_add(sum, weights);
}

static __always_inline void add_weights(struct snapshot_record *sample, struct source_stats *stats)
{
	__u32 zero = 0;
	void *counts = bpf_map_lookup_elem(&dwell_counts, &zero);

	if (counts && !count_add(counts, &sample->key, &sample->weights, &stats->new_counts,
				 (struct count_hooks){ .add = add_to_weights }))
		weights_add(&stats->lost, &sample->weights);
}

static __always_inline struct source_stats *stats_of(struct cpu_state *cpu, __u32 source)
{
	if (source == SOURCE_SAMPLE)
		return &cpu->stats[SOURCE_SAMPLE];
	return source == SOURCE_WAIT ? &cpu->stats[SOURCE_WAIT] : &cpu->stats[SOURCE_WAKER];
}

/* The daemon needs a swept wait's note to know that the stack it reads has changed. */
static __always_inline bool send_note(struct cpu_state *cpu, struct snapshot_record *sample)
{
	bool has_room = sample->note.is_swept || !ring_is_past(RING_MARK_DETAILS, 0);

	if (has_room && ring_send(&sample->header, RECORD_NOTE, sizeof(struct note_record)))
		return true;
	sample->note.is_dropped = true;
	__sync_fetch_and_add(&cpu->lost_waker_ns, sample->note.waker_ns);
	return false;
}

/* The keys of waits hardly ever repeat, and thousands of threads would fill the counts. */
__noinline int count_weights(__u32 source)
{
	struct trace *trace = trace_for(source);
	struct cpu_state *cpu = this_cpu();

	if (!trace || !cpu)
		return 0;

	struct snapshot_record *sample = &trace->snapshot;

	if (sample->note.role && send_note(cpu, sample))
		return 0;
	if (note_has_time(&sample->note))
		add_weights(sample, stats_of(cpu, source));
	return 0;
}

__noinline int count_trace(__u32 source)
{
	struct trace *trace = trace_for(source);
	struct cpu_state *cpu = this_cpu();

	if (!trace || !cpu)
		return false;

	struct source_stats *stats = stats_of(cpu, source);
	struct snapshot_record *sample = &trace->snapshot;
	__u64 end = trace->record.stack.shape.end;

	for (int state = 0; state < STATE_COUNT; state++)
		stats->kept[state] += sample->weights.count[state] != 0;
	if (end == WALK_NOT_LOADED && count_send_snapshot(trace))
		return true;
	end = opaque(end);
	if (end < WALK_END_COUNT)
		stats->walks[end]++;
	count_set_stack(trace);
	count_weights(source);
	return false;
}
