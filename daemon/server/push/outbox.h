/* Which stretches of the history a target has yet to acknowledge. The windows themselves stay in
 * the history. Times are those of its steady clock, and Unix times in the file. */
#pragma once

#include <stdint.h>

#include "base/array.h"

enum {
	OUTBOX_MAX_SPANS = 4096
};

struct outbox_span {
	uint64_t from_ns, to_ns;
};

struct outbox {
	ARRAY(struct outbox_span) owed; /* oldest first, and apart */
	uint64_t end_ns;                /* whatever comes after this is owed too */
};

/* Lists the time up to @end_ns as owed. */
void outbox_extend(struct outbox *outbox, uint64_t end_ns);
/* Strikes off what is owed of @done. */
void outbox_remove(struct outbox *outbox, struct outbox_span done);
uint64_t outbox_owed_ns(const struct outbox *outbox);
void outbox_clear(struct outbox *outbox);

/* The steady clock is @ahead_ns ahead of the wall clock. These return 0 or -errno. */
int outbox_save(const struct outbox *outbox, const char *path, uint64_t ahead_ns);
/* Fills an empty @outbox, which ends by @now_ns even if the clock was set back. A file that makes
 * no sense is -EBADMSG. */
int outbox_load(struct outbox *outbox, const char *path, uint64_t ahead_ns, uint64_t now_ns);
