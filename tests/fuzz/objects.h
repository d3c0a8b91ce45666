/* For the targets that parse ELF files: a file around some bytes, and what must hold of results. */
#pragma once

#include "collector/workers/objects.h"
#include "fuzz.h"
#include "object/naming.h"
#include "object/unwinder.h"
#include "worker/elf/elf_file.h"
#include "worker/elf/image.h"

struct fuzz_section {
	const char *name;
	uint64_t flags; /* SHF_ */
	uint64_t address;
	struct cursor bytes;
	uint64_t extra_bytes; /* that its segment claims, but does not have */
};

/* Returns a program with a segment for each of @sections. It holds until the next fuzz_file(). */
struct elf_file *fuzz_wrap(bool is_arm64, uint64_t entry, const struct fuzz_section *sections,
			   size_t count);

/* Calls @visit with each ELF file that matches the glob @pattern. */
void fuzz_each_image(const char *pattern, void (*visit)(struct image *image));

/* Builds the table of @elf, and checks its form and that look-ups find each row. */
void check_table(Elf *elf);
/* Steps by @rule over a made-up stack. Any rule must be safe. */
void check_step(const struct unwind_rule *rule);
/* Checks that the daemon accepts @naming, and what it then holds. */
void check_naming(const struct naming *naming);
void check_sites(const struct object_sites *sites);
void check_names(const struct object_names *names, size_t count);
