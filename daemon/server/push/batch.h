/* The requests that carry one profile, each small enough for a server's default limits.
 *
 * A request has one series. Pyroscope stores or refuses each series by itself, and its answer does
 * not always say which; so only such a request can be sent again without counting time twice. */
#pragma once

#include "server/push/protocol.h"

/* Pyroscope never takes more than its burst of 2 MiB, also through OTLP. */
enum {
	BATCH_MAX_REQUEST_BYTES = 1 << 20, /* without compression */
};

struct push_request {
	struct buffer body;
	uint64_t plain_bytes; /* without compression */
	uint64_t series_hash; /* the same for that series in every batch */
};

/* All zeroes is empty. */
typedef ARRAY(struct push_request) push_batch;

/* Adds the requests for @profile, which services_settle() has made of samples whose types are
 * pushed. Returns 0 or -errno. */
int batch_fill(push_batch *batch, const struct protocol *protocol, const struct profile *profile,
	       const char *host);
size_t batch_size_bytes(const push_batch *batch);
void batch_clear(push_batch *batch);
