/* The frame [lost], which stands for a missing stack. Its function's system name gives the cause,
 * so that the cause goes wherever the weight does: through filters, the history and files. */
#pragma once

#include "abi/loss.h"
#include "profile/profile.h"

/* Returns the stack that has only that frame. */
uint32_t lost_intern_stack(struct profile *profile, enum loss cause);
/* Returns the cause that a [lost] @function gives, or LOSS_COUNT if it gives none. */
enum loss lost_get_cause(const struct profile *profile, const struct profile_function *function);
/* Returns the end of a sentence: what happened and, if anything does, what helps. It takes
 * LOSS_COUNT too. */
const char *lost_explain(enum loss cause);
