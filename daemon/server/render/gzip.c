#include "server/render/gzip.h"

#include <errno.h>

enum {
	BLOCK_BYTES = 32 << 10,
	WITH_GZIP_HEADER = 16, /* added to zlib's window bits */
	MEMORY_LEVEL = 8,      /* zlib's default */
};

int gzip_start(struct gzip *gzip, struct buffer *out)
{
	*gzip = (struct gzip){ .out = out };

	int r = deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
			     MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	return r == Z_OK ? 0 : -ENOMEM;
}

static void compress_pending(struct gzip *gzip, int flush)
{
	Bytef block[BLOCK_BYTES];

	gzip->stream.next_in = (Bytef *)gzip->pending.data;
	gzip->stream.avail_in = (uInt)gzip->pending.size;
	do {
		gzip->stream.next_out = block;
		gzip->stream.avail_out = sizeof(block);
		deflate(&gzip->stream, flush);
		buffer_append(gzip->out, block, sizeof(block) - gzip->stream.avail_out);
	} while (gzip->stream.avail_out == 0);
	gzip->stream.next_out = NULL;
	gzip->pending.size = 0;
}

void *gzip_reserve(struct gzip *gzip, size_t size)
{
	if (gzip->pending.size >= BLOCK_BYTES)
		compress_pending(gzip, Z_NO_FLUSH);
	return buffer_extend(&gzip->pending, size);
}

void gzip_finish(struct gzip *gzip)
{
	compress_pending(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	buffer_clear(&gzip->pending);
}
