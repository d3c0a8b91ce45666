/* The process that fetches one debug file, with no capabilities and within a time limit. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "object/build_id.h"

struct downloader_request {
	char build_id[BUILD_ID_SIZE];
	char urls[4096];
	char directory[PATH_MAX];
	uint64_t cache_bytes; /* the oldest files in the directory go to stay within this */
};

/* Replies with an int: 0, -ENOENT if no server has the file, -ELIBACC without libdebuginfod, or
 * another -errno. */
int downloader_main(int socket);
