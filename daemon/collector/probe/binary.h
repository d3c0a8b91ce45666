/* The program or library that a request names, and the places in it. */
#pragma once

#include "collector/workers/objects.h"

#define BINARY_MARKER_PREFIX "usdt:"
#define BINARY_NOT_COUNTED "uprobes cannot count calls in JIT-compiled or interpreted code"

struct binary {
	const char *name; /* as it was typed; the caller's */
	struct located_file file;
	struct object_sites sites;
};

/* Reads the functions that @glob matches, or for NULL every marker. Returns 0, or -errno with one
 * sentence in @problem; -EINVAL blames the request. */
int binary_new(struct objects *objects, const char *name, const char *glob, struct binary **out,
	       struct buffer *problem);
void binary_free(struct binary *binary);
DEFINE_CLEANUP(binary)

/* Returns a clause that follows "since". */
const char *binary_describe_fault(enum site_fault fault);
/* Says why @site, which has a fault, can take no probe. Returns -EINVAL. */
int binary_refuse_site(const struct binary *binary, const struct object_site *site,
		       struct buffer *problem);
