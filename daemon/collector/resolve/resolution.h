/* Gives one window's stacks and threads their names, in the profile that it becomes. */
#pragma once

#include "collector/resolve/resolve.h"

struct resolution {
	struct resolver *resolver;
	struct profile *profile;
	uint64_t now_ns;
	/* What has been interned or worked out so far. */
	struct map user_frames, kernel_frames, stacks, process_labels, words, explanations;
};

void resolution_init(struct resolution *work, struct resolver *resolver, struct profile *profile);
/* Returns the profile. */
struct profile *resolution_finish(struct resolution *work);

/* Leaves out the state and what depends on it. */
struct label_set resolution_labels(struct resolution *work, const struct thread_sample *sample);
uint32_t resolution_stack(struct resolution *work, const struct thread_sample *sample,
			  bool is_wait);
uint32_t resolution_event_stack(struct resolution *work, const struct thread_sample *sample);
/* Returns the stack that @waker stands for, and in @stand_in NULL or, if it was not that thread's
 * doing or the thread is out of scope, a name such as PROFILE_TIMER. */
uint32_t resolution_waker_stack(struct resolution *work, const struct thread_sample *waker,
				const char **stand_in);
