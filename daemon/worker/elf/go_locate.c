/* Finds the pclntab, and the runtime's moduledata that says what its offsets count from. */

#include "base/alloc.h"
#include "worker/elf/go_table.h"

static const uint32_t MAGIC_1_18 = 0xfffffff0, MAGIC_1_20 = 0xfffffff1;

enum {
	HEADER_BYTES = 72,
	/* The words of moduledata. */
	MODULE_NAMES = 1,
	MODULE_FIRST_PC = 20,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_WORDS,
};

static bool read_header(struct go_table *table, struct cursor whole)
{
	struct cursor *parts[] = { &table->names, &table->units, &table->files, &table->values,
				   &table->functions };
	struct cursor header = whole;
	uint32_t magic = cursor_unsigned(&header, 4);
	uint64_t previous = HEADER_BYTES;

	if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return false;
	table->has_start_lines = magic == MAGIC_1_20;
	table->quantum = table->image->is_arm64 ? 4 : 1;
	if (!cursor_accept(&header, (uint8_t[]){ 0, 0, table->quantum, 8 }, 4))
		return false;

	uint64_t function_count = cursor_unsigned(&header, 8);

	cursor_take(&header, 16); /* the number of files, and a start of text that may be 0 */
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		uint64_t offset = cursor_unsigned(&header, 8);

		if (offset < previous)
			return false;
		*parts[i] = cursor_from(whole, offset);
		previous = offset;
	}
	table->function_count = function_count;
	return function_count && function_count < table->functions.left / 8;
}

static struct cursor read_relocations(const struct image *image)
{
	const Elf64_Phdr *segment = image_find_segment(image, PT_DYNAMIC);
	uint64_t address = 0, size = 0;

	if (!segment)
		return (struct cursor){};
	for (struct cursor tags = image_read(image, segment->p_vaddr, segment->p_filesz);
	     tags.left;) {
		uint64_t tag = cursor_unsigned(&tags, 8), value = cursor_unsigned(&tags, 8);

		if (tag == DT_RELA)
			address = value;
		if (tag == DT_RELASZ)
			size = value;
	}
	return image_read(image, address, size);
}

static bool next_relocation(struct cursor *relocations, uint64_t *place, uint64_t *value)
{
	while (relocations->left) {
		*place = cursor_unsigned(relocations, 8);

		uint64_t type = cursor_unsigned(relocations, 8);

		*value = cursor_unsigned(relocations, 8);
		if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE)
			return true;
	}
	return false;
}

static bool read_module(struct go_table *table, uint64_t address, struct cursor relocations)
{
	struct cursor module = image_peek(table->image, address);
	uint64_t words[MODULE_WORDS], place, value;

	for (uint64_t i = 0; i < MODULE_WORDS; i++)
		words[i] = cursor_unsigned(&module, 8);
	while (next_relocation(&relocations, &place, &value))
		if (place - address < sizeof(words))
			words[(place - address) / 8] = value;
	table->text = words[MODULE_TEXT];
	table->function_data = words[table->has_start_lines ? MODULE_FUNCTION_DATA_1_20
							    : MODULE_FUNCTION_DATA_1_18];
	return words[MODULE_NAMES] == table->names.address &&
	       words[MODULE_FIRST_PC] == table->text + cursor_unsigned_at(table->functions, 0, 4) &&
	       image_segment_at(table->image, words[MODULE_FIRST_PC], PF_X);
}

static bool search_module(struct go_table *table, uint64_t header, struct cursor data)
{
	for (cursor_take(&data, -data.address % 8); data.left;) {
		uint64_t address = data.address;

		if (cursor_unsigned(&data, 8) == header &&
		    read_module(table, address, (struct cursor){}))
			return true;
	}
	return false;
}

/* moduledata begins with a pointer to the @header. lld leaves that to a relocation. */
static bool find_module(struct go_table *table, uint64_t header)
{
	const struct image *image = table->image;
	uint64_t place, value;

	if (search_module(table, header, image_read_section(image->elf, ".go.module")) ||
	    search_module(table, header, image_read_section(image->elf, ".noptrdata")))
		return true;

	struct cursor relocations = read_relocations(image);

	for (struct cursor rest = relocations; next_relocation(&rest, &place, &value);)
		if (value == header && read_module(table, place, relocations))
			return true;
	array_foreach(segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    search_module(table, header, image_read(image, segment->p_vaddr, UINT64_MAX)))
			return true;
	return false;
}

static bool read_table(struct go_table *table, struct cursor bytes)
{
	return read_header(table, bytes) && find_module(table, bytes.address);
}

/* By the note with Go's build ID, or the section with its build information. */
static bool is_go(struct image *image)
{
	array_foreach(segment, &image->segments) {
		if (segment->p_type != PT_NOTE)
			continue;

		struct cursor notes = image_read(image, segment->p_vaddr, segment->p_filesz);

		if (notes.left && memmem(notes.at, notes.left, "\4\0\0\0Go\0", 8))
			return true;
	}
	return image_read_section(image->elf, ".go.buildinfo").left;
}

/* A C linker merges the table into other data. That is writable if the program can move. */
static bool search_table(struct go_table *table, uint32_t writable)
{
	array_foreach(segment, &table->image->segments) {
		if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) != writable)
			continue;

		struct cursor data = image_read(table->image, segment->p_vaddr, UINT64_MAX);

		for (cursor_take(&data, -data.address % 8); data.left; cursor_take(&data, 8))
			if (read_table(table, data))
				return true;
	}
	return false;
}

bool go_table_find(struct go_table *table, struct image *image)
{
	*table = (struct go_table){ .image = image };
	if (read_table(table, image_read_section(image->elf, ".gopclntab")) ||
	    read_table(table, image_read_section(image->elf, ".data.rel.ro.gopclntab")) ||
	    (is_go(image) && (search_table(table, PF_W) || search_table(table, 0))))
		return true;
	*table = (struct go_table){};
	return false;
}
