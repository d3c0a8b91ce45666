/* A jitdump is a header and then records, each with its type and size. A load comes after the
 * records with its lines and its unwind data, and is read together with them. */
#include <sys/param.h>

#include "worker/jit/code_file.h"

enum {
	MAGIC = 0x4a695444,
	HEADER_BYTES = 40,
	PREFIX_BYTES = 16,

	TYPE_LOAD = 0,
	TYPE_MOVE = 1,
	TYPE_LINES = 2,
	TYPE_UNWIND = 4,

	/* From the start of a record. */
	ADDRESS_AT = PREFIX_BYTES + 16,
	LOAD_NAME_AT = PREFIX_BYTES + 40,
	MOVE_BYTES = PREFIX_BYTES + 48,

	MAX_PRELUDES = 2,
	MAX_LINES_BYTES = 1 << 20,
};

struct prefix {
	uint32_t type, size_bytes;
};

/* Returns whether all of the record is there. Nothing can be found behind one of a wrong size. */
static bool read_prefix(struct code_file *file, uint64_t offset, struct prefix *prefix)
{
	struct cursor bytes = code_file_read(file, offset, PREFIX_BYTES);

	prefix->type = cursor_unsigned(&bytes, 4);
	prefix->size_bytes = cursor_unsigned(&bytes, 4);
	return prefix->size_bytes >= PREFIX_BYTES &&
	       offset + prefix->size_bytes <= file->size_bytes;
}

static void read_header(struct code_file *file, struct code_record *record)
{
	struct cursor header = code_file_read(file, 0, HEADER_BYTES);

	record->next_offset = cursor_unsigned_at(header, 8, 4);
	if (cursor_unsigned_at(header, 0, 4) == MAGIC && record->next_offset >= HEADER_BYTES &&
	    record->next_offset <= file->size_bytes)
		record->type = CODE_SKIPPED;
}

static void read_load(struct cursor bytes, struct code_record *record)
{
	struct cursor name = cursor_from(bytes, LOAD_NAME_AT);

	record->start = cursor_unsigned_at(bytes, ADDRESS_AT, 8);
	record->size_bytes = cursor_unsigned_at(bytes, ADDRESS_AT + 8, 8);
	if (!name.left)
		return;
	/* Its start alone could be that of another function's name too. */
	if (bytes.left == sizeof(record->text) && !memchr(name.at, '\0', name.left))
		return;
	*(char *)mempcpy(record->text, name.at, strnlen((const char *)name.at, name.left)) = '\0';
	record->type = CODE_LOAD;
}

static void read_move(struct cursor bytes, struct code_record *record)
{
	record->old_start = cursor_unsigned_at(bytes, ADDRESS_AT, 8);
	record->start = cursor_unsigned_at(bytes, ADDRESS_AT + 8, 8);
	record->size_bytes = cursor_unsigned_at(bytes, ADDRESS_AT + 16, 8);
	if (bytes.left >= MOVE_BYTES)
		record->type = CODE_MOVE;
}

static void read_record(struct code_file *file, uint64_t offset, struct code_record *record)
{
	struct prefix prefix;

	record->type = CODE_INCOMPLETE;
	if (!offset) {
		read_header(file, record);
		return;
	}
	for (int preludes = 0;; preludes++, offset += prefix.size_bytes) {
		if (!read_prefix(file, offset, &prefix))
			return;
		if (preludes == MAX_PRELUDES ||
		    (prefix.type != TYPE_LINES && prefix.type != TYPE_UNWIND))
			break;
	}

	struct cursor bytes =
		code_file_read(file, offset, MIN(prefix.size_bytes, sizeof(record->text)));

	record->type = CODE_SKIPPED;
	record->next_offset = offset + prefix.size_bytes;
	if (prefix.type == TYPE_LOAD)
		read_load(bytes, record);
	else if (prefix.type == TYPE_MOVE)
		read_move(bytes, record);
}

static uint32_t search_lines(struct cursor bytes, uint64_t code_offset, struct buffer *source)
{
	uint64_t start = cursor_unsigned(&bytes, 8), count = cursor_unsigned(&bytes, 8);
	const char *path = "", *found_path = "";
	uint32_t found_line = 0;

	while (count--) {
		uint64_t address = cursor_unsigned(&bytes, 8);
		uint32_t line = cursor_unsigned(&bytes, 8); /* its upper half is a discriminator */
		const char *text = cursor_string(&bytes);

		if (bytes.failed || address - start > code_offset)
			break;
		path = strcmp(text, "\xff") == 0 ? path : text;
		found_path = path;
		found_line = line;
	}
	buffer_printf(source, "%s", found_path);
	return found_line;
}

static uint32_t find_line(struct code_file *file, uint64_t offset, uint64_t code_offset,
			  struct buffer *source)
{
	struct code_record load;
	struct prefix prefix;

	read_record(file, offset, &load);
	for (; load.type == CODE_LOAD && offset < load.next_offset; offset += prefix.size_bytes) {
		if (!read_prefix(file, offset, &prefix))
			break;
		if (prefix.type != TYPE_LINES)
			continue;

		struct cursor bytes = cursor_from(
			code_file_read(file, offset, MIN(prefix.size_bytes, MAX_LINES_BYTES)),
			PREFIX_BYTES);

		if (cursor_unsigned_at(bytes, 0, 8) == load.start)
			return search_lines(bytes, code_offset, source);
	}
	return 0;
}

const struct code_format jitdump_format = { .read = read_record, .find_line = find_line };
