/* Which process a profile owes its size to. */
#pragma once

#include "profile/profile.h"

/* Returns the value of the label pid for the process whose samples and stalls take most
 * room, if that is over a third of what all take. Returns 0 otherwise, and for a lone process. */
uint32_t largest_process_find(const struct profile *profile);
