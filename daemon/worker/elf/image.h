/* An ELF file as a program sees it: bytes by virtual address. Nothing is read until it is asked
 * for, and what has been read belongs to the Elf handle. A cursor over what is absent is empty. */
#pragma once

#include <gelf.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/map.h"

enum {
	IMAGE_PEEK_BYTES = 512
};

struct image {
	Elf *elf;
	uint64_t entry;
	bool is_arm64;
	ARRAY(Elf64_Phdr) segments;
	struct map blocks; /* by address, a struct cursor */
};

#define auto_image __attribute__((cleanup(image_clear))) struct image

/* Returns 0, or -ENOEXEC unless @elf is for x86-64 or arm64. Clear @image either way. */
int image_init(struct image *image, Elf *elf);
void image_clear(struct image *image);

/* Returns the first segment of @type, or NULL. */
const Elf64_Phdr *image_find_segment(const struct image *image, uint32_t type);
/* Returns the loaded segment that has @flags and whose bytes include @address, or NULL. */
const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address, uint32_t flags);
/* Returns where such a segment has @address in the file, or 0. */
uint64_t image_offset(const struct image *image, uint64_t address, uint32_t flags);

/* Reads @size bytes, or fewer where their segment ends. */
struct cursor image_read(const struct image *image, uint64_t address, uint64_t size);
/* As image_read() for at least IMAGE_PEEK_BYTES, from a cache: for many small reads. */
struct cursor image_peek(struct image *image, uint64_t address);

/* Returns "" for a section without a name. */
const char *image_section_name(Elf *elf, const Elf64_Shdr *header);
/* Reads the section called @name, decompressed. @elf may be NULL. */
struct cursor image_read_section(Elf *elf, const char *name);
