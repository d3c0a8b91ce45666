#include "server/query/pprof_unpack.h"

#include <zlib.h>

#include "base/problem.h"
#include "server/query/saved.h"

#define MAX_UNPACKED_BYTES (UINT64_C(2) << 30)

enum {
	BLOCK_BYTES = 64 << 10,
	WITH_GZIP_HEADER = 16, /* added to zlib's window bits */
};

static int decompress(const void *data, size_t size, struct buffer *out, struct buffer *problem)
{
	z_stream stream = { .next_in = (Bytef *)data, .avail_in = (uInt)size };
	int r = inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER);

	while (r == Z_OK && out->size <= PPROF_MAX_BYTES) {
		Bytef block[BLOCK_BYTES];

		stream.next_out = block;
		stream.avail_out = sizeof(block);
		r = inflate(&stream, Z_NO_FLUSH);
		buffer_append(out, block, sizeof(block) - stream.avail_out);
		stream.next_out = NULL;
		if (r == Z_STREAM_END && stream.avail_in)
			r = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (r == Z_OK || r == Z_STREAM_END)
		return 0;
	return refuse(problem, "The file's gzip data is %s.",
		      r == Z_BUF_ERROR ? "cut short" : "damaged");
}

/* Two bytes of a file can become a hundred in memory. */
static void *allocate(void *total_bytes, size_t size)
{
	*(uint64_t *)total_bytes += size;
	return *(uint64_t *)total_bytes > MAX_UNPACKED_BYTES ? NULL : malloc(size);
}

static void release(void *total_bytes, void *memory)
{
	(void)total_bytes;
	free(memory);
}

int pprof_unpack(const void *data, size_t size, Pprof__Profile **out, struct buffer *problem)
{
	auto_buffer plain = { 0 };
	uint64_t unpacked_bytes = 0;
	ProtobufCAllocator allocator = { allocate, release, &unpacked_bytes };

	if (size >= 2 && size <= PPROF_MAX_BYTES && memcmp(data, "\x1f\x8b", 2) == 0) {
		if (decompress(data, size, &plain, problem) < 0)
			return -EINVAL;
		data = plain.data;
		size = plain.size;
	}
	if (!size)
		return refuse(problem, "The file is empty.");
	if (size > PPROF_MAX_BYTES)
		return refuse(problem, "The profile is larger than %d MiB, which is the limit.",
			      PPROF_MAX_BYTES >> 20);

	Pprof__Profile *file = pprof__profile__unpack(&allocator, size, data);

	if (file && file->n_strings && !*file->strings[0] && file->n_sample_types) {
		*out = file;
		return 0;
	}
	if (file)
		pprof__profile__free_unpacked(file, NULL);
	if (unpacked_bytes > MAX_UNPACKED_BYTES)
		return refuse(problem,
			      "The profile needs more than 2 GiB of memory, which is the limit.");
	return refuse(problem,
		      "The file is not a pprof profile, or is cut short; give one that was "
		      "written with format=pprof or by another tool in that format.");
}
