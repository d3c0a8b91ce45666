/* Samples and stalls in the terms of a dictionary, and their stored form. */
#pragma once

#include "server/store/names.h"

/* No real figure comes near it, nor does the sum of a chapter. A few add up without overflow. */
#define ENTRY_MAX_FIGURE (UINT64_C(1) << 60)

/* The labels with the most values are not part of a site, so sites stay few. */
struct entry_key {
	uint32_t site, thread; /* IDs in the dictionary */
	uint32_t cpu, length_class;
};

struct entry {
	struct entry_key key;
	uint64_t count, weight, longest_ns;
};

struct kept_stall {
	uint64_t start_unix_ns, duration_ns, runnable_ns;
	struct entry_key sleeper, waker;
};

typedef ARRAY(struct entry) entry_list;
typedef ARRAY(struct kept_stall) stall_list;

/* Many weights are multiples of these, and are stored as such. */
struct units {
	uint64_t period_ns, duration_ns;
};

/* The highest IDs that exist, and what is wanted of a key. */
struct bounds {
	uint32_t site, thread;
	bool is_coarse; /* the reader wants neither threads nor CPUs, and gets zeroes for them */
};

int entry_compare(const void *first, const void *second);

/* @entries are sorted. */
void entries_pack(const entry_list *entries, struct units units, struct buffer *packed);
/* These replace the list, and return false if @packed is damaged. */
bool entries_unpack(struct wire packed, struct units units, struct bounds bounds,
		    entry_list *entries);
/* Starts are stored as distances from @origin_unix_ns. Sorts @stalls by them. */
void stalls_pack(stall_list *stalls, uint64_t origin_unix_ns, struct buffer *packed);
bool stalls_unpack(struct wire packed, uint64_t origin_unix_ns, struct bounds bounds,
		   stall_list *stalls);
