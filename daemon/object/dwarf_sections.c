#include "object/dwarf_sections.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

enum {
	COMPRESSED_BY_ZSTD = 2, /* glibc 2.37 names it ELFCOMPRESS_ZSTD */
	USUAL_COMPRESSION_RATIO = 4,
	MAX_COMPRESSION_RATIO = 4096,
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

/* libelf would read the whole section to answer this. */
static bool read_compression(const struct elf_file *file, const GElf_Shdr *header,
			     Elf64_Chdr *compression)
{
	return header->sh_flags & SHF_COMPRESSED && file->header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       header->sh_size > sizeof(*compression) &&
	       elf_file_read(file, header->sh_offset, compression, sizeof(*compression)) ==
		       sizeof(*compression);
}

static uint64_t unpacked_size(const struct elf_file *file, const GElf_Shdr *header)
{
	uint64_t size = MIN(header->sh_size, MAX_SECTION_BYTES);
	Elf64_Chdr compression;

	if (read_compression(file, header, &compression))
		return MIN(compression.ch_size, MAX_SECTION_BYTES);
	if (header->sh_flags & SHF_COMPRESSED || elf_file_section_name(file, header)[1] == 'z')
		return size * USUAL_COMPRESSION_RATIO;
	return size;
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
		size += unpacked_size(file, &header);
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
static bool unpack(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
	Elf64_Chdr compression;

	if (!read_compression(file, header, &compression))
		return elf_compress(section, 0, 0) >= 0;

	size_t packed_size = header->sh_size - sizeof(compression), size = compression.ch_size;

	if (packed_size > file->size || size / MAX_COMPRESSION_RATIO > packed_size)
		return false;

	auto_free char *packed = xrealloc(NULL, packed_size, 1);
	char *unpacked = array_push(&file->unpacked, xrealloc(NULL, size, 1));

	packed_size =
		elf_file_read(file, header->sh_offset + sizeof(compression), packed, packed_size);

	bool is_whole = compression.ch_type == COMPRESSED_BY_ZSTD
				? ZSTD_decompress(unpacked, size, packed, packed_size) == size
				: unpack_zlib(packed, packed_size, unpacked, size);

	return is_whole && replace_data(section, header, unpacked, size);
}

static bool load_section(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
	const char *name = dwarf_name(file, header);

	if (!name || !is_needed(name))
		return false;
	if (elf_file_section_name(file, header)[1] == 'z')
		elf_compress_gnu(section, 0, 0);
	else if (header->sh_flags & SHF_COMPRESSED && !unpack(file, section, header))
		return false;

	Elf_Data *data = elf_getdata(section, NULL);

	if (!data || !data->d_buf || !data->d_size)
		return false;
	/* libdw trusts the last string to end. */
	if (strcmp(name, "str") == 0 || strcmp(name, "line_str") == 0)
		((char *)data->d_buf)[data->d_size - 1] = '\0';
	return true;
}

void dwarf_sections_load(struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_STRTAB ||
		    load_section(file, section, &header))
			continue;
		/* This changes only libelf's copy of the header. */
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
	elf_cntl(file->elf, ELF_C_FDDONE);
	file->fd = -1;
}
