/* zlib can only go forward, so its state is saved at even distances, and a read starts from there.
 */
#include <sys/param.h>
#include <zlib.h>

#include "worker/elf/paged_section.h"
#include "worker/elf/pager.h"

enum {
	INPUT_BYTES = 16 << 10,
	/* Of all sections. Each takes 40 KB. */
	MAX_CHECKPOINTS = 256,
	MIN_CHECKPOINT_BLOCKS = 4,
};

struct zlib_section {
	struct section_extent extent;
	z_stream stream;
	ARRAY(z_stream *) checkpoints;
	uint64_t checkpoint_bytes;
};

static bool inflate_next(struct zlib_section *section, void *block, size_t size)
{
	z_stream *stream = &section->stream;
	uint8_t input[INPUT_BYTES];
	int state = Z_OK;

	if (stream->total_out == section->checkpoints.count * section->checkpoint_bytes) {
		z_stream *copy = array_push(&section->checkpoints, xcalloc(1, sizeof(*copy)));

		state = inflateCopy(copy, stream);
	}
	stream->next_out = block;
	stream->avail_out = size;
	while (state == Z_OK && stream->avail_out) {
		stream->next_in = input;
		stream->avail_in = section_extent_read(&section->extent, stream->total_in, input,
						       sizeof(input));
		state = inflate(stream, Z_NO_FLUSH);
	}
	stream->next_in = NULL;
	return (state == Z_OK || state == Z_STREAM_END) && !stream->avail_out;
}

/* Goes to the last checkpoint up to @offset, unless the stream is nearer to that already. */
static bool seek_before(struct zlib_section *section, uint64_t offset)
{
	z_stream *stream = &section->stream;

	if (!section->checkpoints.count)
		return inflateInit(stream) == Z_OK;

	size_t index = MIN(offset / section->checkpoint_bytes, section->checkpoints.count - 1);
	z_stream *checkpoint = section->checkpoints.items[index];

	if (checkpoint->total_out <= stream->total_out && stream->total_out <= offset)
		return true;
	inflateEnd(stream);
	return inflateCopy(stream, checkpoint) == Z_OK;
}

static bool read_block(void *context, uint64_t offset, void *block, size_t size)
{
	struct zlib_section *section = context;

	if (!seek_before(section, offset))
		return false;
	while (section->stream.total_out < offset)
		if (!inflate_next(section, block, PAGER_BLOCK_BYTES))
			return false;
	return inflate_next(section, block, size);
}

void *paged_zlib_open(const struct section_extent *extent, uint64_t dwarf_bytes)
{
	uint64_t all_blocks = MAX(dwarf_bytes, extent->size) / PAGER_BLOCK_BYTES;
	uint64_t blocks_apart = MAX(all_blocks / MAX_CHECKPOINTS + 1, MIN_CHECKPOINT_BLOCKS);
	struct zlib_section section = { .extent = *extent,
					.checkpoint_bytes = blocks_apart * PAGER_BLOCK_BYTES };

	return pager_map(extent->size, read_block, xmemdup(&section, sizeof(section)));
}
