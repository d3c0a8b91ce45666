/* Fetches debug files from debuginfod servers in the background, one at a time, into a directory
 * where each is called BUILD_ID.debug. Thread-safe. */
#pragma once

#include "collector/workers/objects.h"

struct downloads;

/* Returns 0 or -errno. */
int downloads_new(const struct objects_options *options, const char *urls, struct downloads **out);
/* Abandons a download that is under way. */
void downloads_free(struct downloads *downloads);

const char *downloads_directory(const struct downloads *downloads);

/* For a caller that did not find the file when it looked at @looked_ns. Asks for it, unless that
 * was tried lately, and returns whether to look again later. Does not block. */
bool downloads_want(struct downloads *downloads, const char *build_id, uint64_t looked_ns);
