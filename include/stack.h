/* A stack, as the kernel and the daemon both build and hash it. */
#pragma once

#include "unwind_walk.h"

enum {
	MAX_KERNEL_FRAMES = 127, /* the default of kernel.perf_event_max_stack */
	MAX_USER_FRAMES = 512,
	MAX_FRAMES = MAX_KERNEL_FRAMES + MAX_USER_FRAMES,
};

/* A user frame is a module's ID above an offset in its file, never an address, so it means the
 * same in every process. A caller's offset is that of its return address minus one. */
enum {
	FRAME_OFFSET_BITS = 40
};
#define FRAME_OFFSET_MASK ((1ULL << FRAME_OFFSET_BITS) - 1)
/* Code that belongs to no file. */
#define FRAME_ANONYMOUS 0ULL

/* In place of a hash: weight whose stack could not be kept. */
#define STACK_LOST 0ULL

struct stack_shape {
	__u16 kernel_count, user_count;
	__u32 end; /* enum walk_end */
};

/* Frames are leaf first: the kernel's addresses, then the user frames. */
struct stack {
	struct stack_shape shape;
	__u64 frames[MAX_FRAMES];
};

static inline __u64 hash_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static inline __u32 stack_frame_count(const struct stack_shape *shape)
{
	return shape->kernel_count + shape->user_count;
}

static inline __attribute__((always_inline)) __u64 stack_hash(const struct stack_shape *shape,
							      const __u64 *frames)
{
	__u32 count = stack_frame_count(shape);
	__u64 hash =
		hash_mix(1, (__u64)shape->end << 32 | (__u64)shape->kernel_count << 16 | count);

	for (__u32 i = 0; i < MAX_FRAMES && i < count; i++)
		hash = hash_mix(hash, frames[i]);
	return hash | 1ULL << 63;
}
