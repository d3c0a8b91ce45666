#include "base/text.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

char *text_make_valid(const char *text)
{
	return g_utf8_make_valid(text, -1);
}

static bool is_printable(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	return type != G_UNICODE_CONTROL && type != G_UNICODE_LINE_SEPARATOR &&
	       type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_make_printable(const char *text)
{
	char *printable = text_make_valid(text), *end = printable;

	for (const char *at = printable, *next; *at; at = next) {
		next = g_utf8_next_char(at);
		if (is_printable(g_utf8_get_char(at)))
			end = (char *)memmove(end, at, next - at) + (next - at);
		else
			*end++ = '?';
	}
	*end = '\0';
	return printable;
}

static bool is_inside_character(const char *at)
{
	return (*at & 0xc0) == 0x80;
}

char *text_fit(const char *text, size_t max_bytes)
{
	size_t length = strlen(text);

	if (length <= max_bytes)
		return g_strdup(text);

	size_t kept_bytes = max_bytes - strlen("...#0123456789abcdef");
	const char *head_end = text + kept_bytes - kept_bytes / 4;
	const char *tail = text + length - kept_bytes / 4;

	while (head_end > text && is_inside_character(head_end))
		head_end--;
	while (is_inside_character(tail))
		tail++;
	return g_strdup_printf("%.*s...%s#%016" PRIx64, (int)(head_end - text), text, tail,
			       XXH3_64bits(text, length));
}

char *text_escape_label(const char *text)
{
	GString *escaped = g_string_new(text);

	g_string_replace(escaped, "\\", "\\\\", 0);
	g_string_replace(escaped, "\"", "\\\"", 0);
	g_string_replace(escaped, "\n", "\\n", 0);
	return g_string_free(escaped, FALSE);
}

char *text_format_printable(const char *format, va_list arguments)
{
	char line[1024];

	vsnprintf(line, sizeof(line), format, arguments);
	return text_make_printable(line);
}

int text_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	return g_ascii_string_to_unsigned(text, 10, min, max, number, NULL) ? 0 : -EINVAL;
}
