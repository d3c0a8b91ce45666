/* Making a chapter anew with less detail, and with only the names that it still needs. It takes
 * many short steps, so that new windows are stored meanwhile. The copy is hidden until the last
 * one. */
#pragma once

#include "server/store/chapter.h"

struct rewrite;

/* The copy has the detail of @level, and windows of at least @width_ns. */
int rewrite_new(sqlite3 *database, const struct chapter *chapter, unsigned level, uint64_t width_ns,
		struct rewrite **out);
/* One that is not complete leaves a hidden chapter behind. */
void rewrite_free(struct rewrite *rewrite);
DEFINE_CLEANUP(rewrite)

/* Call in a transaction. Returns 1 while there is more to do, then 0; or -errno. */
int rewrite_step(struct rewrite *rewrite);
