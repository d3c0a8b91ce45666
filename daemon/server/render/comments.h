/* What a reader must know before trusting a profile: its range, its precision and its holes. */
#pragma once

#include "profile/selection.h"

/* Adds the comments to @profile, which is what @selection chose. @selection has a type.
 * Without a daemon, they give no advice that needs one. */
void comments_add(struct profile *profile, const struct selection *selection, bool has_daemon);
