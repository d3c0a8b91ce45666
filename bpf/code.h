/* Where each process has its code, and the tables for it, as the daemon has published them. */
#pragma once

#include "shared.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, __u64);
} dwell_pool __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct image_key);
	__type(value, struct image_code);
} dwell_images __weak SEC(".maps");

static __always_inline __u64 pool_word(__u32 index)
{
	__u64 *word = bpf_map_lookup_elem(&dwell_pool, &index);

	return word ? *word : 0;
}

static __always_inline bool mapping_holds(const struct pool_mapping *mapping, __u64 pc)
{
	return (pc - mapping->start) >> UNWIND_PAGE_SHIFT < mapping->page_count;
}

/* In code.bpf.c. Gives the last mapping that starts at or below @address, or else the first. */
int code_find_mapping(const struct image_code *code, __u64 address, struct pool_mapping *mapping);
