/* The walk up the current thread's user stack, as one flat loop:
 *
 *   native frames -> a runtime's program -> native frames -> a runtime's program -> ...
 *
 * A runtime's program is not part of the programs that walk. The daemon loads it when the runtime's
 * first process appears, and puts it in their arrays of runtimes. So it has the verifier's limits
 * to itself, and a host without the runtime never verifies or runs it.
 *
 * It is reached by a tail call from a function that does nothing else, which makes the program
 * return to that function's caller. Replacing a function (freplace) would do too, but takes
 * CAP_NET_ADMIN or CAP_SYS_ADMIN, and dwell can run without both. */
#pragma once

#include "walk/trace.h"

enum {
	/* The kernel allows 33 tail calls. User space finishes a walk that needs more. */
	MAX_RUNTIME_CALLS = 32
};

/* By runtime ID. An array holds programs of one type and hook, so each walking program has one. */
struct runtime_array {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, RUNTIME_IDS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
};

/* In walk.bpf.c. Takes the walk as far as it can go without a runtime. Returns the runtime that has
 * to run next, with the trace's call set for it, or RUNTIME_NONE when the walk has ended. */
int walk_native_frames(__u32 source, __u32 is_start);

/* Does nothing if the runtime's program is not loaded. */
static __noinline int call_runtime(void *context, struct runtime_array *runtimes, __u32 runtime)
{
	bpf_tail_call(context, runtimes, runtime);
	return opaque(0);
}

/* Adds the user frames to the stack of @trace, and sets how the walk ended. It needs the program's
 * own @context, so only code that is inlined in the program can call it. */
static __always_inline void walk_user_stack(void *context, struct runtime_array *runtimes,
					    struct trace *trace, __u32 source)
{
	__u32 runtime = walk_native_frames(source, true);

#pragma nounroll
	for (__u32 i = 0; i < MAX_RUNTIME_CALLS && runtime != RUNTIME_NONE; i++) {
		trace->call.context = (__u64)context;
		call_runtime(context, runtimes, runtime);
		trace->call.context = 0;
		runtime = walk_native_frames(source, false);
	}
}
