#include "worker/elf/elf_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "worker/elf/image.h"

enum {
	MAX_NOTE_BYTES = 1 << 16
};

static struct elf_file *if_usable(struct elf_file *file)
{
	if (file->elf && gelf_getehdr(file->elf, &file->header) &&
	    file->header.e_ident[EI_DATA] == ELFDATA2LSB &&
	    (file->header.e_type == ET_EXEC || file->header.e_type == ET_DYN ||
	     file->header.e_type == ET_REL /* what dwz shares between debug files */))
		return file;
	elf_file_free(file);
	return NULL;
}

struct elf_file *elf_file_open(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return NULL;

	struct elf_file *file = xcalloc(1, sizeof(*file));

	elf_version(EV_CURRENT);
	file->fd = fd;
	file->size = status.st_size;
	file->modified = status.st_mtim;
	file->elf = elf_begin(fd, ELF_C_READ, NULL);
	return if_usable(file);
}

struct elf_file *elf_file_from_memory(struct buffer *image)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));

	elf_version(EV_CURRENT);
	file->fd = -1;
	file->size = image->size;
	file->image = *image;
	file->elf = elf_memory(image->data, image->size);
	*image = (struct buffer){ 0 };
	return if_usable(file);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	array_foreach(section, &file->unpacked)
		free(*section);
	array_free(&file->unpacked);
	buffer_clear(&file->image);
	free(file);
}

bool elf_file_has_changed(const struct elf_file *file)
{
	struct stat now;

	if (!file || file->fd < 0)
		return false;
	return fstat(file->fd, &now) < 0 || (uint64_t)now.st_size != file->size ||
	       now.st_mtim.tv_sec != file->modified.tv_sec ||
	       now.st_mtim.tv_nsec != file->modified.tv_nsec;
}

size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *data, size_t size)
{
	if (offset >= file->size)
		return 0;
	size = MIN(size, file->size - offset);
	if (file->image.data) {
		memcpy(data, file->image.data + offset, size);
		return size;
	}

	ssize_t got = pread(file->fd, data, size, (off_t)offset);

	return got < 0 ? 0 : got;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	return image_section_name(file->elf, header);
}

Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && strcmp(elf_file_section_name(file, header), name) == 0)
			return section;
	return NULL;
}

Elf_Scn *elf_file_find_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type && header->sh_size)
			return section;
	return NULL;
}

Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_find_section(file, name, &header), NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset >= segment.p_offset &&
		    offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr;
			return true;
		}
	return false;
}

static void search_notes(Elf_Data *notes, char hex[BUILD_ID_SIZE])
{
	size_t at = 0, name, contents;
	GElf_Nhdr note;

	while (notes && (at = gelf_getnote(notes, at, &note, &name, &contents)))
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp((char *)notes->d_buf + name, ELF_NOTE_GNU, note.n_namesz) == 0)
			build_id_format((char *)notes->d_buf + contents, note.n_descsz, hex);
}

void elf_file_build_id(const struct elf_file *file, char hex[BUILD_ID_SIZE])
{
	GElf_Phdr segment;
	GElf_Shdr header;

	hex[0] = '\0';
	for (Elf_Scn *section = NULL; !hex[0] && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    header.sh_size <= MAX_NOTE_BYTES)
			search_notes(elf_getdata(section, NULL), hex);
	/* A file runs just as well without section headers. */
	for (int i = 0; !hex[0] && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE && segment.p_filesz <= MAX_NOTE_BYTES)
			search_notes(elf_getdata_rawchunk(
					     file->elf, (int64_t)segment.p_offset, segment.p_filesz,
					     segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
				     hex);
}
