/* A closed window, or a run of them merged, and the steps by which it gives up detail. */
#pragma once

#include "profile/profile.h"

struct window {
	struct profile *profile;
	uint64_t from_ns, to_ns;
	unsigned steps_shed;
	bool has_grown;         /* since it last shed */
	uint32_t needed_labels; /* LABEL_BIT()s that only the last step sheds */
};

bool window_can_shed(const struct window *window);
/* Gives up some more detail. Totals stay. */
void window_shed(struct window *window);
/* Extends @window by the one that follows it, at the coarser detail of the two. Frees the profile
 * of @next. */
void window_absorb(struct window *window, struct window *next);
