/* The requests that carry one profile, each small enough for a server's default limits. */
#pragma once

#include "push/protocol.h"

/* Pyroscope never takes more than its burst of 2 MiB, also through OTLP. */
enum {
	BATCH_MAX_REQUEST_BYTES = 1 << 20, /* without compression */
};

/* All zeroes is empty. */
struct batch {
	ARRAY(struct buffer) bodies;
	uint64_t plain_bytes; /* of all, without compression */
};

/* Adds the requests for @profile, which services_settle() has made. Returns 0 or -errno. */
int batch_fill(struct batch *batch, const struct protocol *protocol, const struct profile *profile,
	       const char *host);
void batch_clear(struct batch *batch);
