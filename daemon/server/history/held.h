/* The windows of requests for the coming seconds. They are kept in memory, apart from the rest of
 * the history, so that such a request never depends on the disk. */
#pragma once

#include "profile/segment.h"
#include "server/history/hold.h"

/* All zeroes is empty. */
struct held {
	segment_list segments;
	ARRAY(struct history_hold) holds; /* the owner keeps these up to date */
};

bool held_by(const struct segment *segment, const struct history_hold *hold);
/* Copies @window if anybody holds it, and returns whether so. */
bool held_add(struct held *held, const struct segment *window);
/* Leaves one segment between each two boundaries of requests, however long they are. */
void held_tidy(struct held *held);
void held_clear(struct held *held);
