/* A stack, as the kernel and the daemon both build and hash it. */
#pragma once

#include "abi/loss.h"
#include "abi/runtime_table.h"
#include "opaque.h"
#include "unwind/unwind_walk.h"

enum {
	MAX_KERNEL_FRAMES = 127, /* the default of kernel.perf_event_max_stack */
	MAX_USER_FRAMES = 512,
	MAX_FRAMES = MAX_KERNEL_FRAMES + MAX_USER_FRAMES,
};

/* A user frame is one of
 *
 *   00  module ID (22 bits)  offset in its file (40)   which means the same in every process
 *   01  epoch (14)           address (48)              code that belongs to no file
 *   1   runtime ID (4)       its own (59)              a frame that a runtime has read
 *
 * The second means something only together with its process: see collector/runtimes/runtime.h. An
 * epoch tells apart the uses of one address. A caller's offset or address is that of its return
 * address minus one. */
enum {
	FRAME_OFFSET_BITS = 40,
	FRAME_MODULE_BITS = 22,
	FRAME_ADDRESS_BITS = 48,
	FRAME_EPOCH_BITS = 14,
	FRAME_OWN_BITS = 59,
	FRAME_RUNTIME_IDS = 16,
};
#define FRAME_OFFSET_MASK ((1ULL << FRAME_OFFSET_BITS) - 1)
#define FRAME_ADDRESS_MASK ((1ULL << FRAME_ADDRESS_BITS) - 1)
#define FRAME_GENERATED_BIT (1ULL << 62)
#define FRAME_READ_BIT (1ULL << 63)
_Static_assert((int)RUNTIME_IDS <= FRAME_RUNTIME_IDS, "a frame has room for each runtime's ID");

/* Keeps the low FRAME_OWN_BITS of @own. */
static inline __u64 frame_of_runtime(enum runtime_id runtime, __u64 own)
{
	return FRAME_READ_BIT | (__u64)runtime << FRAME_OWN_BITS |
	       (own & ((1ULL << FRAME_OWN_BITS) - 1));
}

/* Returns the runtime that has read @frame, or RUNTIME_NONE. */
static inline enum runtime_id frame_runtime_id(__u64 frame)
{
	return frame & FRAME_READ_BIT ? (frame >> FRAME_OWN_BITS) % FRAME_RUNTIME_IDS
				      : RUNTIME_NONE;
}

static inline int frame_is_runtime(__u64 frame)
{
	return frame >= FRAME_GENERATED_BIT;
}

static inline __u64 frame_generated(__u64 epoch, __u64 address)
{
	return FRAME_GENERATED_BIT | epoch % (1 << FRAME_EPOCH_BITS) << FRAME_ADDRESS_BITS |
	       (address & FRAME_ADDRESS_MASK);
}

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

	for (__u32 i = 0; i < MAX_FRAMES && i < opaque(count); i++)
		hash = hash_mix(hash, frames[i]);
	return hash | 1ULL << 63;
}
