/* A difference that was saved as one profile, taken apart again. */
#pragma once

#include "profile/profile.h"

bool signs_has_negative(const struct profile *profile);
/* Returns a copy with the sizes of the weights that have @sign, 1 or -1. The comments go with the
 * positive ones. */
struct profile *signs_keep(const struct profile *profile, int sign);
