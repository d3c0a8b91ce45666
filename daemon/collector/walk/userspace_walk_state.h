/* What the parts of userspace_walks.h share. userspace_walks.c takes the steps. */
#pragma once

#include "collector/walk/held_copy.h"
#include "collector/walk/userspace_walks.h"

typedef ARRAY(__u64) frame_list;

struct credit {
	struct window *window;
	struct sample_key key;
	struct weights weights;
	struct known_stack **slot; /* if set, only the stack is owed */
};

struct userspace_walk {
	struct userspace_walks *walks;
	unsigned holds;
	struct walker walker;
	struct space *space;
	struct user_context context;
	uint32_t code_epoch;
	struct stack_shape shape;
	frame_list frames;
	size_t held_frame_count; /* of the first user frames: a snapshot's Python frames */
	struct held_copy copy;
	struct uretprobe *uretprobes; /* as many as the context says */

	bool is_sleeper, is_reading;
	bool is_parked;   /* a sleeper's walk that has failed, until the next sweep */
	bool awaits_turn; /* to read its stack, for want of room */
	bool is_finished, has_hurried;
	enum walk_end native_end; /* WALK_GOES_ON until a sleeper's native frames are complete */
	unsigned reads_of_frame;
	uint64_t dropped_records;
	uint64_t futex; /* python_futex() of a sleeper */

	/* Once it has one, final or for the time being, weights do not wait. */
	bool has_stack;
	struct known_stack *stack;
	ARRAY(struct credit) credits;
};

/* userspace_walk_ends.c */

void userspace_walk_release(struct userspace_walk *walk);
void userspace_walk_want_in_kernel(struct userspace_walk *walk);
/* Makes the frames so far the walk's stack, for the time being. */
void userspace_walk_pay_with_frames(struct userspace_walk *walk, enum walk_end end);
void userspace_walk_finish(struct userspace_walk *walk, enum walk_end end);
/* Something is not to be had for now. @frame is the one that the walk has come to, if known. */
void userspace_walk_give_up(struct userspace_walk *walk, enum walk_end end, const uint64_t *frame);

/* userspace_walk_reads.c */

/* Sleepers can take turns, and leave the rest of the room to snapshots, which cannot. */
bool userspace_walks_may_read(const struct userspace_walks *walks);
/* Fetches a sleeper's stack from @address on, for the step out of @frame. */
void userspace_walk_read_stack(struct userspace_walk *walk, uint64_t address, uint64_t frame);
/* Starts the fetches that have been asked for. */
void userspace_walks_submit_reads(struct userspace_walks *walks);
/* The native walk has ended. The kernel has read no memory of a sleeper, so Python's is next. */
void userspace_walk_conclude(struct userspace_walk *walk, enum walk_end end);
