/* Which stalls stay when there is no room for all. Waits that are not idle come first. Among them
 * the processes take turns, within a process its wait sites do, and each site offers its longest.
 * So neither a noisy process nor a polling thread pushes out another's stalls. */
#pragma once

#include "profile/profile.h"

struct stall_claim {
	uint64_t process, site; /* any numbers that tell them apart */
	uint64_t duration_ns;
	bool is_idle;
};

/* Returns, for each of the @count claims, whether it is among the @limit that stay. The caller
 * frees the result. */
bool *stall_share_choose(const struct stall_claim *claims, size_t count, size_t limit);
/* Cuts the PROFILE_STALLS of @profile down to @limit, and counts the others as shed. */
void stall_share_trim(struct profile *profile, size_t limit);
