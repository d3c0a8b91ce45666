/* The state of a walk up a user stack. A walk that begins in the kernel can end in user space. */
#pragma once

#include "unwind/unwind_table.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define UNWIND_ARM64 1
#define UNWIND_REGISTER(name) UNWIND_ARM64_##name
#else
#define UNWIND_ARM64 0
#define UNWIND_REGISTER(name) UNWIND_X86_64_##name
#endif

enum {
	UNWIND_BASE = UNWIND_REGISTER(BASE),
	UNWIND_FP = UNWIND_REGISTER(FP),
	UNWIND_SP = UNWIND_REGISTER(SP),
	UNWIND_REGISTERS = UNWIND_REGISTER(REGISTERS),
};

/* Every way a walk can end. All but the first two give a stack whose root is [truncated]. */
enum walk_end {
	WALK_ROOT,        /* at the thread's entry point */
	WALK_KERNEL_ONLY, /* the thread has no user stack */
	WALK_TOO_DEEP,    /* more than MAX_USER_FRAMES */
	WALK_NO_RULE,     /* code with neither unwind data nor a usable frame pointer */
	WALK_UNSUPPORTED, /* a rule that cannot be followed, or 32-bit code */
	WALK_UNREADABLE,  /* stack memory that is swapped out, unmapped or beyond the copy */
	WALK_NO_MAPPING,  /* a return address outside all code */
	WALK_NOT_LOADED,  /* mappings or a table were not there in time */
	WALK_END_COUNT,
	WALK_GOES_ON = WALK_END_COUNT,
};

struct walk {
	__u64 registers[UNWIND_REGISTERS];
	__u64 pc;
	__u32 known;     /* a bit for each register that holds this frame's value */
	__u8 is_return;  /* pc is a return address, not an interrupted instruction */
	__u8 is_guessed; /* pc came from a frame pointer that no table vouches for */
	__u16 unused;
};

/* Pointer authentication keeps its signature in the bits above a user address. */
static inline __u64 unwind_strip_signature(__u64 address)
{
	return UNWIND_ARM64 ? address & ((1ULL << 48) - 1) : address;
}

/* A return address points past its call, possibly into the next function. */
static inline __u64 walk_lookup_pc(const struct walk *walk)
{
	return walk->pc - walk->is_return;
}
