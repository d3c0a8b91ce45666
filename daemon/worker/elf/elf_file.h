/* An ELF file in the worker. It is read on demand and never mapped, since its owner can truncate it
 * at any moment. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/buffer.h"
#include "object/build_id.h"

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	uint64_t size;
	struct timespec modified;
	int fd;                 /* or -1 for a file in memory */
	struct buffer image;    /* such a file's bytes */
	ARRAY(char *) unpacked; /* sections that libelf was handed and will not free */
};

/* Both return NULL for anything but a little-endian program or library. The caller keeps @fd open
 * for as long as the file is read; @image is taken over. */
struct elf_file *elf_file_open(int fd);
struct elf_file *elf_file_from_memory(struct buffer *image);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(elf_file)

/* Whether it has been written to since it was opened. Takes NULL. */
bool elf_file_has_changed(const struct elf_file *file);

/* Returns how many of the @size bytes at @offset there were. */
size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *data, size_t size);

/* Return the first section with contents that has this name or type, or NULL. */
Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file_find_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);
/* Returns "" for a section without a valid name. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
/* Returns the contents of the section with this name, or NULL if there are none. */
Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name);

/* Returns false if no loaded segment holds the file @offset. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* Stores "" if it has no ID of a usable size. */
void elf_file_build_id(const struct elf_file *file, char hex[BUILD_ID_SIZE]);
