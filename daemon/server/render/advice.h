/* Tells the reader of a profile what keeps a runtime's frames from being named, and what to do.
 * It needs nothing but the profile's stacks, so it serves history and saved files as well. */
#pragma once

#include "profile/profile.h"

void advice_add_comments(struct profile *profile);
