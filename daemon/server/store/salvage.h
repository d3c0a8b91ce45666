/* Copying what is sound in a damaged chapter. */
#pragma once

#include "server/store/chapter.h"
#include "server/store/losses.h"

/* Stores the sound windows of @chapter, which is one of raw_database.h, in @target: a new chapter
 * for each stretch without a gap. Adds the rest to @losses. Call it in a transaction. Returns 0 or
 * -errno. */
int salvage_chapter(const struct chapter *chapter, sqlite3 *target, loss_list *losses);
