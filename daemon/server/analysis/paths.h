/* Whole paths, from root to leaf. They stay cursors, since their text is many times the size of the
 * profile. */
#pragma once

#include "server/analysis/frames.h"

struct path {
	struct frames_cursor root;
	struct weight weight;
};

/* Orders two paths as their names would be, joined by semicolons. */
int paths_compare(const struct frames *frames, struct frames_cursor a, struct frames_cursor b);
/* Returns the distinct paths that have weight, in that order. The caller frees them. */
struct path *paths_list(const struct frames *frames, size_t *count);
