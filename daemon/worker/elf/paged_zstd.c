/* zstd can only go forward, and its state cannot be saved. So a section that is small when packed
 * is packed again, in blocks that stand alone. A larger one is .debug_info or .debug_line, which
 * are read a unit at a time and in order: it keeps its latest blocks, and starts over for any
 * before. */
#include <sys/param.h>
#include <zstd.h>

#include "worker/elf/paged_section.h"
#include "worker/elf/pager.h"

enum {
	INPUT_BYTES = 16 << 10,
	REPACKING_LEVEL = 1,
};

struct packed_block {
	void *bytes;
	size_t size;
};

struct zstd_section {
	struct section_extent extent;
	ZSTD_DCtx *decompressor;
	uint64_t packed_at, at; /* how far that has come */

	ARRAY(struct packed_block) blocks;
	char *latest; /* a ring */
	size_t latest_bytes;
};

static size_t next_block_bytes(const struct zstd_section *section)
{
	return MIN(section->extent.size - section->at, PAGER_BLOCK_BYTES);
}

static bool decompress_next(struct zstd_section *section, void *block)
{
	ZSTD_outBuffer output = { block, next_block_bytes(section), 0 };
	uint8_t bytes[INPUT_BYTES];

	while (output.pos < output.size) {
		size_t size = section_extent_read(&section->extent, section->packed_at, bytes,
						  sizeof(bytes));
		ZSTD_inBuffer input = { bytes, size, 0 };
		size_t old_position = output.pos;

		if (ZSTD_isError(ZSTD_decompressStream(section->decompressor, &output, &input)) ||
		    (!input.pos && output.pos == old_position))
			return false;
		section->packed_at += input.pos;
	}
	section->at += output.size;
	return true;
}

static void start_over(struct zstd_section *section)
{
	ZSTD_DCtx_reset(section->decompressor, ZSTD_reset_session_only);
	section->packed_at = 0;
	section->at = 0;
}

static bool read_in_order(void *context, uint64_t offset, void *block, size_t size)
{
	struct zstd_section *section = context;

	if (offset + section->latest_bytes < section->at)
		start_over(section);
	while (section->at <= offset)
		if (!decompress_next(section,
				     section->latest + section->at % section->latest_bytes))
			return false;
	memcpy(block, section->latest + offset % section->latest_bytes, size);
	return true;
}

static bool repack_next(struct zstd_section *section, ZSTD_CCtx *compressor)
{
	uint8_t plain[PAGER_BLOCK_BYTES], packed[ZSTD_COMPRESSBOUND(PAGER_BLOCK_BYTES)];
	size_t size = next_block_bytes(section);

	if (!decompress_next(section, plain))
		return false;
	size = ZSTD_compressCCtx(compressor, packed, sizeof(packed), plain, size, REPACKING_LEVEL);
	if (ZSTD_isError(size))
		return false;
	array_push(&section->blocks, (struct packed_block){ xmemdup(packed, size), size });
	return true;
}

static void drop_blocks(struct zstd_section *section)
{
	array_foreach(block, &section->blocks)
		free(block->bytes);
	array_free(&section->blocks);
}

/* Returns false if the blocks would take more than @limit_bytes, or the section is damaged. */
static bool repack(struct zstd_section *section, size_t limit_bytes)
{
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	size_t size = 0;

	while (compressor && size <= limit_bytes && section->at < section->extent.size &&
	       repack_next(section, compressor))
		size += section->blocks.items[section->blocks.count - 1].size;
	ZSTD_freeCCtx(compressor);
	return section->blocks.count == howmany(section->extent.size, PAGER_BLOCK_BYTES);
}

static bool read_repacked(void *context, uint64_t offset, void *block, size_t size)
{
	const struct zstd_section *section = context;
	const struct packed_block *packed = &section->blocks.items[offset / PAGER_BLOCK_BYTES];

	return ZSTD_decompress(block, size, packed->bytes, packed->size) == size;
}

void *paged_zstd_open(const struct section_extent *extent)
{
	size_t limit_bytes = pager_cache_bytes();
	ZSTD_DCtx *decompressor = ZSTD_createDCtx();

	if (!decompressor)
		return NULL;

	struct zstd_section *section = xcalloc(1, sizeof(*section));

	*section = (struct zstd_section){ .extent = *extent, .decompressor = decompressor };
	if (extent->packed_size <= limit_bytes && repack(section, limit_bytes)) {
		ZSTD_freeDCtx(take_ptr(section->decompressor));
		return pager_map(extent->size, read_repacked, section);
	}
	drop_blocks(section);
	start_over(section);
	section->latest_bytes = roundup(limit_bytes / 3 + 1, PAGER_BLOCK_BYTES);
	section->latest = xrealloc(NULL, section->latest_bytes, 1);
	return pager_map(extent->size, read_in_order, section);
}
