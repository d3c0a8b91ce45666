/* The processes that a command leaves running, as one that becomes a daemon does. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "profile/profile.h"

struct leftover {
	pid_t pid;
	char *comm;
};

/* All zeroes is none. */
struct leftovers {
	ARRAY(struct leftover) list;
};

#define auto_leftovers __attribute__((cleanup(leftovers_clear))) struct leftovers

/* Returns the processes of the PROFILE_THREADS of @profile. */
struct leftovers leftovers_find(const struct profile *profile);
/* Returns "nginx[12], nginx[13] and 4 more". There must be some. The caller frees it. */
char *leftovers_describe(const struct leftovers *leftovers);
void leftovers_clear(struct leftovers *leftovers);
