/* A profile as the web page takes it: alike stacks together, each as the number of frames that
 * it shares with the one before, and then the rest. That is about as small as a call tree, and
 * keeps the stacks whole, which inverting and searching need. */
#pragma once

#include "profile/profile.h"
#include "server/http/routes/json.h"

/* @base may be NULL. */
json_object *packed_profile(const struct profile *profile, const struct profile *base);
