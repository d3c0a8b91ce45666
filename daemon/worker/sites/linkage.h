/* What a file tells the dynamic linker: its name, its needs and its imports. Runs in the worker. */
#pragma once

#include "worker/elf/elf_file.h"
#include "worker/elf/image.h"

struct linkage {
	const struct elf_file *file;
	struct image *image;
	struct cursor entries; /* the dynamic section */
	const char *soname;    /* or "" */
	ARRAY(const char *) needed;
	bool is_program;
	struct map slots; /* by address, the Elf64_Rela that binds a function there; on demand */
};

/* What the dynamic linker puts in a slot of the global offset table. */
struct binding {
	char *name;         /* the caller frees it; NULL if the resolver is all there is */
	uint64_t address;   /* of this file's own definition, or 0 */
	bool is_resolver;   /* that definition only picks a function */
	bool is_from_glibc; /* by its version */
};

/* Both @file and its @image must outlive @linkage. */
void linkage_init(struct linkage *linkage, const struct elf_file *file, struct image *image);
void linkage_clear(struct linkage *linkage);

/* Returns false for any other memory, such as a variable that points to a function. */
bool linkage_find_binding(struct linkage *linkage, uint64_t slot, struct binding *binding);
