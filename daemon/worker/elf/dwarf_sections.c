#include "worker/elf/dwarf_sections.h"

#include <endian.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

#include "worker/elf/paged_section.h"

enum {
	COMPRESSED_BY_ZSTD = 2, /* glibc 2.37 names it ELFCOMPRESS_ZSTD */
	MAX_COMPRESSION_RATIO = 1 << 15,
};

#define MAX_SECTION_BYTES (UINT64_C(1) << 40)

/* Returns "info" for .debug_info and for its older compressed form, or NULL if it is no DWARF. */
static const char *dwarf_name(const struct elf_file *file, const GElf_Shdr *header)
{
	const char *name = elf_file_section_name(file, header);

	if (header->sh_type == SHT_NOBITS)
		return NULL;
	if (strncmp(name, ".debug_", 7) == 0 || strncmp(name, ".zdebug_", 8) == 0)
		return strchr(name, '_') + 1;
	return NULL;
}

static bool is_needed(const char *name)
{
	static const char *const needed[] = { "info", "abbrev",      "line",
					      "str",  "str_offsets", "line_str",
					      "addr", "ranges",      "rnglists" };

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		if (strcmp(name, needed[i]) == 0)
			return true;
	return false;
}

/* The header of the older compressed form. */
struct gnu_compression {
	char magic[4];
	uint64_t big_endian_size;
} __attribute__((packed));

static void skip_header(struct section_extent *extent, size_t size)
{
	extent->offset += size;
	extent->packed_size -= MIN(size, extent->packed_size);
}

/* libelf would read the whole section to answer this. One that cannot be right is empty. */
static struct section_extent find_extent(const struct elf_file *file, const GElf_Shdr *header)
{
	struct section_extent extent = { file, SECTION_PLAIN, header->sh_offset, header->sh_size,
					 header->sh_size };
	union {
		Elf32_Chdr narrow;
		Elf64_Chdr wide;
		struct gnu_compression gnu;
	} first = { .wide = { 0 } };
	bool is_wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;

	if (header->sh_offset > file->size || header->sh_size > file->size - header->sh_offset)
		return (struct section_extent){ 0 };
	elf_file_read(file, header->sh_offset, &first, sizeof(first));
	if (header->sh_flags & SHF_COMPRESSED) {
		extent.packing =
			first.wide.ch_type == COMPRESSED_BY_ZSTD ? SECTION_ZSTD : SECTION_ZLIB;
		extent.size = is_wide ? first.wide.ch_size : first.narrow.ch_size;
		skip_header(&extent, is_wide ? sizeof(first.wide) : sizeof(first.narrow));
	} else if (elf_file_section_name(file, header)[1] == 'z' &&
		   memcmp(first.gnu.magic, "ZLIB", sizeof(first.gnu.magic)) == 0) {
		extent.packing = SECTION_ZLIB;
		extent.size = be64toh(first.gnu.big_endian_size);
		skip_header(&extent, sizeof(first.gnu));
	}
	if (extent.size > MAX_SECTION_BYTES ||
	    extent.size / MAX_COMPRESSION_RATIO > extent.packed_size)
		extent.size = 0;
	return extent;
}

uint64_t dwarf_sections_size(const struct elf_file *file)
{
	bool has_info = false;
	uint64_t size = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name =
			gelf_getshdr(section, &header) ? dwarf_name(file, &header) : NULL;

		if (!name || !is_needed(name))
			continue;
		has_info |= strcmp(name, "info") == 0;
		size += find_extent(file, &header).size;
	}
	return has_info ? size : 0;
}

static bool unpack_zlib(const void *packed, size_t packed_size, void *out, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && libdeflate_zlib_decompress(inflater, packed, packed_size, out,
							       size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return is_whole;
}

/* Gives a section other contents, without libelf reading and keeping its own. Some versions of
 * libdw ask for its data, and others for its raw data. */
static bool replace_data(Elf_Scn *section, GElf_Shdr *header, void *bytes, size_t size)
{
	header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header->sh_size = 0;
	if (!gelf_update_shdr(section, header))
		return false;

	Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);

	if (!raw || !data)
		return false;
	raw->d_buf = data->d_buf = bytes;
	raw->d_size = data->d_size = header->sh_size = size;
	return gelf_update_shdr(section, header);
}

/* libelf's own takes three times as long, and before 0.189 knows no zstd. */
static bool unpack(const struct section_extent *extent, char *out)
{
	if (extent->packing == SECTION_PLAIN)
		return section_extent_read(extent, 0, out, extent->size) == extent->size;

	auto_free char *packed = xrealloc(NULL, extent->packed_size, 1);
	size_t packed_size = section_extent_read(extent, 0, packed, extent->packed_size);

	if (extent->packing == SECTION_ZSTD)
		return ZSTD_decompress(out, extent->size, packed, packed_size) == extent->size;
	return unpack_zlib(packed, packed_size, out, extent->size);
}

/* Returns the contents with a NUL after them, since libdw trusts the last string to end. */
static void *read_whole(struct elf_file *file, const struct section_extent *extent)
{
	char *contents = array_push(&file->unpacked, xcalloc(extent->size + 1, 1));

	return unpack(extent, contents) ? contents : NULL;
}

struct loading {
	struct elf_file *file;
	bool is_paged;
	uint64_t dwarf_bytes;
	struct line_sections lines;
};

static bool load_section(struct loading *loading, Elf_Scn *section, GElf_Shdr *header)
{
	struct elf_file *file = loading->file;
	const char *name = dwarf_name(file, header);

	if (!name || !is_needed(name))
		return false;

	struct section_extent extent = find_extent(file, header);

	if (!extent.size)
		return false;

	void *contents = loading->is_paged ? paged_section_open(&extent, loading->dwarf_bytes)
					   : read_whole(file, &extent);
	struct cursor cursor = { .at = contents, .left = extent.size };

	if (!contents || !replace_data(section, header, contents, extent.size))
		return false;
	if (strcmp(name, "line") == 0)
		loading->lines.line = cursor;
	else if (strcmp(name, "line_str") == 0)
		loading->lines.line_str = cursor;
	else if (strcmp(name, "str") == 0)
		loading->lines.str = cursor;
	return true;
}

struct line_sections dwarf_sections_load(struct elf_file *file, bool is_paged)
{
	struct loading loading = { .file = file,
				   .is_paged = is_paged,
				   .dwarf_bytes = dwarf_sections_size(file) };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_STRTAB ||
		    load_section(&loading, section, &header))
			continue;
		/* This changes only libelf's copy of the header. */
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
	elf_cntl(file->elf, ELF_C_FDDONE);
	return loading.lines;
}

void dwarf_sections_page_cfi(struct elf_file *file, size_t limit_bytes)
{
	static const char *const names[] = { ".eh_frame", ".debug_frame" };
	GElf_Shdr header;

	for (size_t i = 0; file && i < COUNT_OF(names); i++) {
		Elf_Scn *section = elf_file_find_section(file, names[i], &header);

		if (!section)
			continue;

		struct section_extent extent = find_extent(file, &header);
		void *contents = extent.size > limit_bytes ? paged_section_open(&extent, 0) : NULL;

		if (contents)
			replace_data(section, &header, contents, extent.size);
	}
}
