#include "worker/sites/markers.h"

#define NOTES_SECTION ".note.stapsdt"
#define NOTE_OWNER "stapsdt"

enum {
	NOTE_TYPE = 3,
	SEMAPHORE_BYTES = 2,
};

static bool is_nop(struct image *image, uint64_t address)
{
	struct cursor code = image_peek(image, address);

	if (image->is_arm64)
		return address % 4 == 0 && cursor_accept_literal(&code, "\x1f\x20\x03\xd5");
	return cursor_accept_literal(&code, "\x90") ||
	       cursor_accept_literal(&code, "\x0f\x1f\x44\x00\x00");
}

/* The kernel adds to a semaphore through the process's writable mapping of the file. */
static bool place_semaphore(const struct image *image, uint64_t address, struct site_facts *facts)
{
	uint64_t offset = image_offset(image, address, PF_W);

	if (!offset || offset > UINT32_MAX || (offset | address) % SEMAPHORE_BYTES ||
	    image_offset(image, address + 1, PF_W) != offset + 1 ||
	    image_segment_at(image, address, PF_X))
		return false;
	facts->semaphore_offset = offset;
	return true;
}

/* @base is where .stapsdt.base is now, or 0. A note says where it was, so a tool that has moved the
 * sections need not have rewritten the notes. */
static void add_marker(struct image *image, struct cursor note, uint64_t base,
		       struct object_sites *sites)
{
	uint64_t address = cursor_unsigned(&note, 8), old_base = cursor_unsigned(&note, 8);
	uint64_t semaphore = cursor_unsigned(&note, 8);
	uint64_t shift = base && old_base ? base - old_base : 0;
	const char *provider = cursor_string(&note), *name = cursor_string(&note);
	struct site_facts facts = { .offset = image_offset(image, address + shift, PF_X) };

	/* The note of code that the linker has dropped stays, with no address. */
	if (!provider[0] || !name[0] || !address)
		return;
	if (!facts.offset || !is_nop(image, address + shift))
		facts.fault = FAULT_NO_NOP;
	else if (semaphore && !place_semaphore(image, semaphore + shift, &facts))
		facts.fault = FAULT_SEMAPHORE;
	array_push(&sites->list, (struct object_site){ xasprintf("%s:%s", provider, name), facts });
}

void markers_find(struct image *image, const struct elf_file *file, const struct elf_file *debug,
		  struct object_sites *sites)
{
	Elf_Data *notes = elf_file_section_data(file, NOTES_SECTION);
	size_t at = 0, owner, contents;
	GElf_Shdr header;
	GElf_Nhdr note;
	uint64_t base = elf_file_find_section(file, ".stapsdt.base", &header) ? header.sh_addr : 0;

	if (!notes && debug)
		notes = elf_file_section_data(debug, NOTES_SECTION);
	while (notes && (at = gelf_getnote(notes, at, &note, &owner, &contents))) {
		const uint8_t *bytes = notes->d_buf;

		if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
			add_marker(image,
				   (struct cursor){ .at = bytes + contents, .left = note.n_descsz },
				   base, sites);
	}
}
