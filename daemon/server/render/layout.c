#include "server/render/layout.h"

#include <glib.h>
#include <string.h>

#include "base/alloc.h"

#define INDENT "  "

size_t layout_character_width(const char *at)
{
	gunichar character = g_utf8_get_char(at);

	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

static size_t width_between(const char *start, const char *end)
{
	size_t width = 0;

	for (; start < end; start = g_utf8_next_char(start))
		width += layout_character_width(start);
	return width;
}

size_t layout_width(const char *text)
{
	return width_between(text, text + strlen(text));
}

char *layout_shorten(const char *text, size_t width)
{
	if (layout_width(text) <= width)
		return xstrdup(text);

	const char *head_end = text, *tail = text + strlen(text);
	size_t used = 1;

	for (; used + layout_character_width(head_end) <= width - width / 3;
	     head_end = g_utf8_next_char(head_end))
		used += layout_character_width(head_end);
	for (; used + layout_character_width(g_utf8_prev_char(tail)) <= width;
	     tail = g_utf8_prev_char(tail))
		used += layout_character_width(g_utf8_prev_char(tail));
	return xasprintf("%.*s…%s", (int)(head_end - text), text, tail);
}

void layout_wrap(struct buffer *out, const char *text, size_t width)
{
	size_t used = 0;

	for (const char *word = text, *end; *word; word = end + strspn(end, " ")) {
		end = strchrnul(word, ' ');

		size_t needed = width_between(word, end);

		if (used && used + 1 + needed > width) {
			buffer_printf(out, "\n" INDENT);
			used = strlen(INDENT);
		} else if (used) {
			buffer_printf(out, " ");
			used++;
		}
		buffer_append(out, word, end - word);
		used += needed;
	}
	buffer_printf(out, "\n");
}

const char *layout_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}
