/* What all programs share: settings, each CPU's state, and the ring to the daemon. The maps are
 * weak so that the linker keeps one of each; the daemon sizes them before loading. */
#pragma once

#include "abi/maps.h"
#include "common/kernel.h"

extern const volatile struct program_settings settings;
extern struct kernel_landmarks landmarks;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_state));
} dwell_cpus __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} dwell_ring __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, __u64);
} dwell_announced __weak SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&dwell_cpus, &cpu);
}

static __always_inline __u64 *announced_slot(__u64 hash)
{
	__u32 index = hash & settings.announced_mask;

	return bpf_map_lookup_elem(&dwell_announced, &index);
}

/* Eighths of the ring. Each kind of record stops at its mark, so that the least needed go first,
 * and the rest is for those that totals and names depend on. */
enum ring_mark {
	RING_MARK_WAKEUP = 1,
	RING_MARK_PROBE_SNAPSHOTS = 3,
	RING_MARK_SNAPSHOTS = 4,
	RING_MARK_STACKS = 5,  /* of a process that has sent many since */
	RING_MARK_DETAILS = 6, /* notes of waits, and runtimes' names */
};

static __always_inline bool ring_is_past(enum ring_mark mark, __u64 added_bytes)
{
	return bpf_ringbuf_query(&dwell_ring, BPF_RB_AVAIL_DATA) + added_bytes >
	       settings.ring_bytes / 8ULL * mark;
}

/* The daemon reads the ring on a timer, and is woken only for what cannot wait. */
static __always_inline __u64 ring_flags(bool is_urgent)
{
	return is_urgent || ring_is_past(RING_MARK_WAKEUP, 0) ? BPF_RB_FORCE_WAKEUP
							      : BPF_RB_NO_WAKEUP;
}

static __always_inline void ring_count_drop(void)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		__sync_fetch_and_add(&cpu->dropped_records, 1);
}

static __always_inline struct record record_header(enum record_type type, __u32 size_bytes)
{
	return (struct record){ type, size_bytes, bpf_ktime_get_ns() };
}

/* Sends the @size_bytes that begin with @record, after filling in that header. */
static __always_inline bool ring_send(struct record *record, enum record_type type,
				      __u64 size_bytes)
{
	*record = record_header(type, size_bytes);
	if (!bpf_ringbuf_output(&dwell_ring, record, size_bytes,
				ring_flags(type == RECORD_SWEEP_WANTED)))
		return true;
	ring_count_drop();
	return false;
}
