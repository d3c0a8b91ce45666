/* Looking for damage, without writing anything. These return 0, -EBADMSG for damage, or another
 * -errno. */
#pragma once

#include "server/store/chapter.h"

/* Checks the structure of the whole file, and the heads of its chapters. */
int inspect_structure(sqlite3 *database);
/* Checks all that is stored of the chapter @id, or of every chapter if that is 0. */
int inspect_contents(sqlite3 *database, int64_t id);
