/* The user on whose behalf dwell runs: the one who called sudo, or else dwell's own. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/alloc.h"
#include "base/array.h"

struct identity {
	uid_t uid;
	gid_t gid;
	ARRAY(gid_t) groups;
};

/* All zeroes is dwell's own user, for whom the functions below change nothing. */
struct caller {
	bool is_behind_sudo;
	struct identity user, own;
	char *name, *home, *shell; /* NULL for a user without an entry in passwd */
};

/* Fills the empty @caller from sudo's variables. Logs a failure. Returns 0 or -errno. */
int caller_find(struct caller *caller);
void caller_clear(struct caller *caller);

/* These change the whole process, and return 0 or -errno. */

/* Takes the caller's rights, until caller_leave(). */
int caller_enter(const struct caller *caller);
int caller_leave(const struct caller *caller);
/* Takes them for good. */
int caller_become(const struct caller *caller);
