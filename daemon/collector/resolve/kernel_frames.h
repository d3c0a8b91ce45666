/* Which of the kernel's frames a profile shows. */
#pragma once

#include "abi/maps.h"
#include "collector/kernel/kallsyms.h"

struct kernel_frames {
	/* Leaf first. A caller's address lies inside its call. */
	uint64_t addresses[MAX_KERNEL_FRAMES + 3];
	size_t count;
};

struct scheduler_code {
	struct kernel_span span;
	uint64_t schedule, switcher; /* the starts of schedule() and __schedule() */
};

void kernel_frames_find_landmarks(const struct kallsyms *kallsyms,
				  struct kernel_landmarks *landmarks,
				  struct scheduler_code *scheduler);

/* Where the kernel hides its symbols, one frame at address 0 stands for all. */
void kernel_frames_read(struct kernel_frames *frames, const struct kallsyms *kallsyms,
			const __u64 *captured, size_t count);

/* Each of these removes dwell's own frames. */
void kernel_frames_trim_sample(struct kernel_frames *frames, const struct kallsyms *kallsyms);
void kernel_frames_trim_event(struct kernel_frames *frames, const struct kallsyms *kallsyms);
/* Gives a wait the same frames, whether they were taken while it lasted or when it ended. */
void kernel_frames_trim_wait(struct kernel_frames *frames, const struct kallsyms *kallsyms,
			     const struct scheduler_code *scheduler, struct wait_facts facts);
/* Returns NULL if the wake-up was the thread's own doing. Else it returns PROFILE_TIMER,
 * PROFILE_INTERRUPT or PROFILE_KERNEL, and removes the thread's frames too. @has_thread is whether
 * the BPF program has named one. */
const char *kernel_frames_trim_waker(struct kernel_frames *frames, const struct kallsyms *kallsyms,
				     bool has_thread);
