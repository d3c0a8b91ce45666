/* Compresses a stream of small pieces, so that the uncompressed whole never exists in memory. */
#pragma once

#include <zlib.h>

#include "base/buffer.h"

struct gzip {
	z_stream stream;
	struct buffer pending;
	struct buffer *out;
};

/* Returns 0 or -errno. After success, gzip_finish() must follow. */
int gzip_start(struct gzip *gzip, struct buffer *out);
/* Returns room for the next @size bytes of input, which the caller fills before the next call. */
void *gzip_reserve(struct gzip *gzip, size_t size);
void gzip_finish(struct gzip *gzip);
