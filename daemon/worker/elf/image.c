#include "worker/elf/image.h"

#include <errno.h>
#include <sys/param.h>

enum {
	BLOCK_BYTES = 8192,
	/* Segments are searched one by one. Linkers write about a dozen. */
	MAX_SEGMENTS = 256,
};

int image_init(struct image *image, Elf *elf)
{
	const Elf64_Ehdr *header = elf64_getehdr(elf);
	size_t count;

	*image = (struct image){ .elf = elf, .blocks = MAP_OF(uint64_t, struct cursor) };
	if (!header || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64))
		return -ENOEXEC;

	const Elf64_Phdr *segments = elf64_getphdr(elf);

	if (!segments || elf_getphdrnum(elf, &count) != 0 || count > MAX_SEGMENTS)
		return -ENOEXEC;
	image->entry = header->e_entry;
	image->is_arm64 = header->e_machine == EM_AARCH64;
	memcpy(array_extend(&image->segments, count), segments, count * sizeof(*segments));
	/* From here on, no sum of an address or offset and a size overflows. */
	array_foreach(segment, &image->segments)
		if ((segment->p_vaddr | segment->p_offset | segment->p_filesz) >> 62)
			segment->p_type = PT_NULL;
	return 0;
}

void image_clear(struct image *image)
{
	array_free(&image->segments);
	map_clear(&image->blocks);
}

const Elf64_Phdr *image_find_segment(const struct image *image, uint32_t type)
{
	array_foreach(segment, &image->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address, uint32_t flags)
{
	array_foreach(segment, &image->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

uint64_t image_offset(const struct image *image, uint64_t address, uint32_t flags)
{
	const Elf64_Phdr *segment = image_segment_at(image, address, flags);

	return segment ? address - segment->p_vaddr + segment->p_offset : 0;
}

static struct cursor cursor_over(const Elf_Data *data, uint64_t address)
{
	if (!data || !data->d_buf)
		return (struct cursor){};
	return (struct cursor){ .at = data->d_buf, .left = data->d_size, .address = address };
}

struct cursor image_read(const struct image *image, uint64_t address, uint64_t size)
{
	const Elf64_Phdr *segment = image_segment_at(image, address, 0);

	if (!segment || !size)
		return (struct cursor){};

	uint64_t skipped = address - segment->p_vaddr;

	return cursor_over(elf_getdata_rawchunk(image->elf, (int64_t)(segment->p_offset + skipped),
						MIN(size, segment->p_filesz - skipped), ELF_T_BYTE),
			   address);
}

struct cursor image_peek(struct image *image, uint64_t address)
{
	const Elf64_Phdr *segment = image_segment_at(image, address, 0);
	bool is_new;

	if (!segment)
		return (struct cursor){};

	uint64_t skipped = (address - segment->p_vaddr) % BLOCK_BYTES, start = address - skipped;
	struct cursor *block = map_put(&image->blocks, &start, &is_new);

	if (is_new)
		*block = image_read(image, start, BLOCK_BYTES + IMAGE_PEEK_BYTES);
	return cursor_from(*block, skipped);
}

const char *image_section_name(Elf *elf, const Elf64_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return "";
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

struct cursor image_read_section(Elf *elf, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr copy;
		const GElf_Shdr *header = gelf_getshdr(section, &copy);

		if (!header || header->sh_type == SHT_NOBITS ||
		    strcmp(image_section_name(elf, header), name) != 0)
			continue;
		if (header->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
			break;
		/* The old way to compress is told by name, and libdw may have undone it already. */
		if (!strncmp(name, ".zdebug", strlen(".zdebug")))
			elf_compress_gnu(section, 0, 0);
		return cursor_over(elf_getdata(section, NULL), header->sh_addr);
	}
	return (struct cursor){};
}
