#include "worker/unwind/cfi_entry.h"

#include <dwarf.h>

enum {
	ENCODING_FORMAT = 0x0f,
	/* A CIE's program runs again for each FDE. Compilers write about five bytes. */
	MAX_COMMON_BYTES = 512,
};

struct entry {
	bool is_common;
	uint64_t common_offset;
	struct cursor body;
};

uint64_t cfi_read_address(struct cursor *cursor, uint8_t encoding)
{
	uint64_t base = encoding & DW_EH_PE_pcrel ? cursor->address : 0;

	switch (encoding & ~DW_EH_PE_pcrel) {
	case DW_EH_PE_uleb128:
		return base + cursor_uleb128(cursor);
	case DW_EH_PE_sleb128:
		return base + cursor_sleb128(cursor);
	case DW_EH_PE_udata2:
		return base + cursor_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return base + cursor_signed(cursor, 2);
	case DW_EH_PE_udata4:
		return base + cursor_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return base + cursor_signed(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_unsigned(cursor, 8);
	default:
		*cursor = (struct cursor){ .failed = true };
		return 0;
	}
}

/* .eh_frame_hdr tells where the section starts but not its size: an empty entry ends it. */
static struct cursor read_by_segment(const struct image *image)
{
	const Elf64_Phdr *segment = image_find_segment(image, PT_GNU_EH_FRAME);

	if (!segment)
		return (struct cursor){};

	struct cursor header = image_read(image, segment->p_vaddr, 16);
	uint8_t version = cursor_unsigned(&header, 1), encoding = cursor_unsigned(&header, 1);

	cursor_take(&header, 2);

	uint64_t start = cfi_read_address(&header, encoding);

	if (version != 1 || header.failed)
		return (struct cursor){};
	return image_read(image, start,
			  start < segment->p_vaddr ? segment->p_vaddr - start : UINT64_MAX);
}

struct cfi_section cfi_find_eh_frame(const struct image *image)
{
	struct cursor bytes = image_read_section(image->elf, ".eh_frame");

	return (struct cfi_section){ .bytes = bytes.left ? bytes : read_by_segment(image),
				     .is_eh_frame = true };
}

struct cfi_section cfi_find_debug_frame(Elf *elf)
{
	struct cursor bytes = image_read_section(elf, ".debug_frame");

	if (!bytes.left)
		bytes = image_read_section(elf, ".zdebug_frame");
	return (struct cfi_section){ .bytes = bytes };
}

static bool read_entry(const struct cfi_section *section, uint64_t *offset, struct entry *entry)
{
	struct cursor rest = cursor_from(section->bytes, *offset);
	uint64_t length = cursor_unsigned(&rest, 4);
	bool is_long = length == UINT32_MAX;

	if (is_long)
		length = cursor_unsigned(&rest, 8);

	uint64_t id_offset = section->bytes.left - rest.left;

	entry->body = cursor_take(&rest, length);
	if (section->is_eh_frame) {
		uint64_t distance = cursor_unsigned(&entry->body, 4);

		entry->is_common = !distance;
		entry->common_offset = id_offset - distance;
	} else {
		entry->common_offset = cursor_unsigned(&entry->body, is_long ? 8 : 4);
		entry->is_common = entry->common_offset == (is_long ? UINT64_MAX : UINT32_MAX);
	}
	*offset = id_offset + length;
	return !entry->body.failed;
}

static bool read_augmentation(const char *letters, struct cursor data, struct cfi_common *common)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			common->address_encoding = cursor_unsigned(&data, 1);
			break;
		case 'S':
			common->is_signal_frame = true;
			break;
		case 'P': /* the personality routine */
			cfi_read_address(&data, cursor_unsigned(&data, 1) & ENCODING_FORMAT);
			break;
		case 'L': /* how exception tables are encoded */
			cursor_take(&data, 1);
			break;
		case 'B': /* arm64: return addresses are signed with the second key */
		case 'G': /* arm64: the frame's memory is tagged */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

static bool read_common(const struct cfi_section *section, uint64_t offset,
			struct cfi_common *common)
{
	struct entry entry;

	if (!read_entry(section, &offset, &entry) || !entry.is_common ||
	    entry.body.left > MAX_COMMON_BYTES)
		return false;

	struct cursor *body = &entry.body;
	uint8_t version = cursor_unsigned(body, 1);
	const char *letters = cursor_string(body);

	/* Version 4 adds the sizes of an address and of a segment selector. */
	if (version == 4 ? !cursor_accept_literal(body, "\x08\x00") : version != 1 && version != 3)
		return false;
	*common = (struct cfi_common){ .has_augmentation_data = *letters == 'z' };
	common->code_factor = cursor_uleb128(body);
	common->data_factor = cursor_sleb128(body);
	common->return_column = version == 1 ? cursor_unsigned(body, 1) : cursor_uleb128(body);

	struct cursor data = {};

	if (common->has_augmentation_data) {
		data = cursor_take(body, cursor_uleb128(body));
		letters++;
	}
	common->program = *body;
	return read_augmentation(letters, data, common) && !body->failed;
}

static bool read_function(struct cfi_section *section, struct entry *entry,
			  struct cfi_function *function)
{
	const struct cfi_common *common = &section->common;
	struct cursor *body = &entry->body;

	if (!section->has_common || section->common_offset != entry->common_offset)
		section->has_common = read_common(section, entry->common_offset, &section->common);
	section->common_offset = entry->common_offset;
	if (!section->has_common)
		return false;
	function->start = cfi_read_address(body, common->address_encoding);
	function->end = function->start +
			cfi_read_address(body, common->address_encoding & ENCODING_FORMAT);
	if (common->has_augmentation_data)
		cursor_take(body, cursor_uleb128(body));
	function->program = *body;
	function->common = common;
	/* A linker leaves the FDE of a function that it discards at address 0. */
	return !body->failed && function->start && function->start < function->end;
}

bool cfi_next_function(struct cfi_section *section, uint64_t *offset, struct cfi_function *function)
{
	for (;;) {
		struct entry entry;

		function->offset = *offset;
		if (!read_entry(section, offset, &entry))
			return false;
		if (!entry.is_common && read_function(section, &entry, function))
			return true;
	}
}
