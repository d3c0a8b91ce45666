/* The maps of one capture of events or calls. Each capture loads its own programs and maps. */
#pragma once

#include "abi/records.h"

/* The parts of a probe's cost that its program does not measure, roughly. */
enum {
	PROBE_TRAP_NS = 1000,
	PROBE_FOREIGN_HIT_NS = 100,
};

enum {
	PROBE_FUNCTION_SLOTS = 64,
	PROBE_SPARE_SLOTS = 32, /* of struct probe_slot, beside one for each CPU */
};

/* What an attachment tells its program. */
union probe_cookie {
	struct {
		__u16 site;
		__u8 function; /* sites with one name have one */
		__u8 is_timed;
		/* While a capture changes from probes on a file to probes on processes, both are
		 * there, and only one of them counts. */
		__u8 ends_at_narrowing, begins_at_narrowing;
	};
	__u64 word;
};

/* The daemon writes this while the programs run. */
struct probe_control {
	__u64 id;
	__u32 cpu_count, slot_count;
	__u32 is_on, is_narrowed;
	__u32 active_tallies; /* which of two maps */
};

/* A uprobe's program can be preempted, so a CPU's scratch memory may be in use. Each hit claims a
 * slot: its CPU's, or else one of the spare ones that follow those. */
struct probe_slot {
	__u64 is_claimed;
	/* The rest is for CPUs. */
	__u64 spent_ns, traps, foreign_traps, new_tallies;
} __attribute__((aligned(64)));

struct tally_key {
	__u64 stack;
	__u64 labels; /* a hash of what else is in the sample_key */
	__u32 tid;
	__u16 cpu, site;
};

struct probe_tally {
	__u64 count, returns;
	__u64 self_ns;  /* less the probed calls within */
	__u64 total_ns; /* less the calls of the same function within */
	__u64 longest_ns;
};

static inline void tally_add(struct probe_tally *sum, const struct probe_tally *tally)
{
	sum->count += tally->count;
	sum->returns += tally->returns;
	sum->self_ns += tally->self_ns;
	sum->total_ns += tally->total_ns;
	if (tally->longest_ns > sum->longest_ns)
		sum->longest_ns = tally->longest_ns;
}

struct tally_entry {
	struct sample_key key;
	struct probe_tally tally;
};

/* In place of a stack's hash: the key of a walk that user space finishes. */
static inline __u64 stack_provisional(__u64 hash)
{
	return hash >> 2 | 1ULL << 62;
}

static inline int stack_is_provisional(__u64 stack)
{
	return stack >> 62 == 1;
}

/* One for each process that the daemon's PID namespace has, or for each of its threads if the main
 * one has exited. */
struct census_record {
	struct process_key process;
	__u64 exe_inode, code_pages;
	__u32 tid, is_in_scope;
};
