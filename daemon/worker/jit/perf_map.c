/* A perf map has lines of "START SIZE name", with the numbers in hex. */
#include <glib.h>

#include "worker/jit/code_file.h"

/* Takes a number and the blanks after it. */
static bool take_hex(const char **text, uint64_t *number)
{
	char *end;

	if (!g_ascii_isxdigit(**text))
		return false;
	*number = strtoull(*text, &end, 16);
	*text = end + strspn(end, " \t");
	return *text > end;
}

static void read_line(struct code_file *file, uint64_t offset, struct code_record *record)
{
	bool is_line_start =
		!offset || cursor_unsigned_at(code_file_read(file, offset - 1, 1), 0, 1) == '\n';
	struct cursor bytes = code_file_read(file, offset, sizeof(record->text));
	const uint8_t *newline = bytes.left ? memchr(bytes.at, '\n', bytes.left) : NULL;

	record->type =
		newline || bytes.left == sizeof(record->text) ? CODE_SKIPPED : CODE_INCOMPLETE;
	record->next_offset = offset + (newline ? (size_t)(newline - bytes.at) + 1 : bytes.left);
	if (!newline || !is_line_start)
		return;
	memcpy(record->text, bytes.at, newline - bytes.at);
	record->text[newline - bytes.at] = '\0';

	const char *name = g_strstrip(record->text);

	if (!take_hex(&name, &record->start) || !take_hex(&name, &record->size_bytes))
		return;
	memmove(record->text, name, strlen(name) + 1);
	record->type = CODE_LOAD;
}

const struct code_format perf_map_format = { .can_start_anywhere = true, .read = read_line };
