/* Comments on the time that a profile covers, and on the detail that the history has left of it. */
#pragma once

#include "profile/selection.h"

void coverage_comment_on_time(struct profile *profile);
/* @profile is what @selection chose. */
void coverage_comment_on_detail(struct profile *profile, const struct selection *selection);
