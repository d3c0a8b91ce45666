/* A section of any size, plain or compressed, that is read only where it is touched: see pager.h.
 * Runs in the worker. */
#pragma once

#include "worker/elf/elf_file.h"

enum section_packing {
	SECTION_PLAIN,
	SECTION_ZLIB,
	SECTION_ZSTD
};

struct section_extent {
	const struct elf_file *file;
	enum section_packing packing;
	uint64_t offset, packed_size; /* in the file, after any header */
	uint64_t size;
};

/* Reads the bytes as they are in the file, from @at on. Returns how many there were. */
size_t section_extent_read(const struct section_extent *extent, uint64_t at, void *bytes,
			   size_t size);

/* Returns the section's contents, or NULL. They last as long as the process, and need the file's
 * descriptor. @dwarf_bytes is the size of all sections that will be opened so. */
void *paged_section_open(const struct section_extent *extent, uint64_t dwarf_bytes);

/* The same for each kind of compression, in paged_zlib.c and paged_zstd.c. */
void *paged_zlib_open(const struct section_extent *extent, uint64_t dwarf_bytes);
void *paged_zstd_open(const struct section_extent *extent);
