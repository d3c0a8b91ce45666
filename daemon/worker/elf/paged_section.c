#include "worker/elf/paged_section.h"

#include <sys/param.h>

#include "worker/elf/pager.h"

size_t section_extent_read(const struct section_extent *extent, uint64_t at, void *bytes,
			   size_t size)
{
	return elf_file_read(extent->file, extent->offset + at, bytes,
			     MIN(size, extent->packed_size - at));
}

static bool read_plain(void *context, uint64_t offset, void *block, size_t size)
{
	return section_extent_read(context, offset, block, size) == size;
}

void *paged_section_open(const struct section_extent *extent, uint64_t dwarf_bytes)
{
	if (extent->packing == SECTION_ZLIB)
		return paged_zlib_open(extent, dwarf_bytes);
	if (extent->packing == SECTION_ZSTD)
		return paged_zstd_open(extent);
	return pager_map(extent->size, read_plain, xmemdup(extent, sizeof(*extent)));
}
