/* The names of Python frames, as walks have sent them. A name is kept for as long as a stack or an
 * unfinished walk holds its frame, however long ago it was sent. */
#pragma once

#include "abi/maps.h"
#include "base/shares.h"
#include "collector/process/namer.h"
#include "runtimes/python/python_walk.h"

struct python_sites {
	const struct namer *namer; /* knows which frames the stacks have */
	const struct announced *announced;
	struct map by_frame;
	struct atoms atoms;
	struct shares shares; /* in bytes, by the process that has sent a name first */
	size_t limit_bytes;
};

void python_sites_init(struct python_sites *sites, const struct namer *namer,
		       const struct announced *announced, size_t limit_bytes);
void python_sites_clear(struct python_sites *sites);

/* Takes whatever a process had in its memory. Returns false if there is no room. */
bool python_sites_add(struct python_sites *sites, const struct python_site_record *record);
/* Returns NULL for a frame without a name. The line holds until the sites change. */
const struct object_line *python_sites_find(const struct python_sites *sites, uint64_t frame);
/* Whether stacks should let go of the names that they are not using. */
bool python_sites_are_filling(const struct python_sites *sites);
/* Call after each drain. Like a stack, a name is first withdrawn from the kernel. */
void python_sites_forget(struct python_sites *sites);
