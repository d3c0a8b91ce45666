/* Threads that sleep through whole windows. A window stores only how their list differs from that
 * of the window before it, so a thread that stays asleep costs nothing. */
#pragma once

#include "server/store/entries.h"

struct run {
	struct entry_key key;
	uint64_t threads;  /* more than one where they are no longer told apart */
	uint64_t since_ns; /* the clock when it was last credited */
};

/* All zeroes is empty. */
struct runs {
	ARRAY(struct run) list, spare; /* sorted by key */
	uint64_t clock_ns;             /* the reader adds the time of each window that it wants */
};

/* Takes the runs out of the sorted @waiting of a window of @duration_ns, and returns how they
 * differ from @runs. A change is an entry whose count is the number of threads from now on. */
entry_list runs_extract(const struct runs *runs, entry_list *waiting, uint64_t duration_ns);
/* Applies @changes, and adds the time of the runs that end to @credits. */
void runs_apply(struct runs *runs, const entry_list *changes, entry_list *credits);
/* Adds the time of all runs so far to @credits. */
void runs_credit(struct runs *runs, entry_list *credits);
void runs_copy(struct runs *into, const struct runs *from);
void runs_clear(struct runs *runs);
