/* The two steps by which every trace is counted, whether it is a sample, a wait or a probe's hit:
 * its stack becomes a number, and its value is added to a map under a key with that number. */
#pragma once

#include "walk/trace.h"

/* Puts the hash of the trace's stack in its key, or a loss if the daemon cannot get the frames. */
static __always_inline void count_set_stack(struct trace *trace)
{
	trace->snapshot.key.stack = count_announce_stack(trace) ? trace->record.hash : LOSS_BEHIND;
}

/* What differs between the maps of counts. Being constant, these are inlined. */
struct count_hooks {
	void (*add)(void *sum, const void *value);
	/* Fills in what only a new entry needs. May be NULL. */
	void (*complete)(void *value);
};

/* Adds @value to the entry of @key, or makes one and counts it in @new_entries, by which the daemon
 * knows when to drain @map. Returns whether there was room. A key names a thread and a source or a
 * site, which never interrupts itself, so nothing else can be adding to the same entry. */
static __always_inline bool count_add(void *map, const void *key, void *value, __u64 *new_entries,
				      struct count_hooks hooks)
{
	void *sum = bpf_map_lookup_elem(map, key);

	if (sum) {
		hooks.add(sum, value);
		return true;
	}
	if (hooks.complete)
		hooks.complete(value);
	if (bpf_map_update_elem(map, key, value, BPF_NOEXIST))
		return false;
	__sync_fetch_and_add(new_entries, 1);
	return true;
}
