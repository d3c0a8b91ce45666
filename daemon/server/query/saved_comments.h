/* What a comparison must know of a saved profile, and pprof has no field for. It travels in
 * comments, which other tools keep too. */
#pragma once

#include "server/query/saved.h"

/* Says in @profile that it holds @runs whole runs of a command. */
void saved_comments_add_runs(struct profile *profile, uint32_t runs);
/* Takes a file's next comment into @saved. */
void saved_comments_read(struct saved_profile *saved, const char *comment);
