#include "server/render/escape.h"

#include <glib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
	ASCII_COUNT = 128
};

static const char *const replacements[][ASCII_COUNT] = {
	[SYNTAX_XML] = { ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;" },
	/* JSON gets pasted into script elements. */
	[SYNTAX_JSON] = { ['"'] = "\\\"", ['\\'] = "\\\\", ['<'] = "\\u003c" },
	/* Graphviz reads entities in labels. */
	[SYNTAX_DOT] = { ['"'] = "\\\"", ['\\'] = "\\\\", ['&'] = "&amp;" },
	[SYNTAX_CSV] = { ['"'] = "\"\"" },
};

static void append_with_care(struct buffer *out, enum syntax syntax, const char *text)
{
	auto_free char *printable = text_make_printable(text);
	const char *pending = printable;

	for (const char *at = printable; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		const char *replacement =
			character < ASCII_COUNT ? replacements[syntax][character] : NULL;

		/* These are valid UTF-8, but end the parsing of XML, Graphviz's included. */
		if (character == 0xfffe || character == 0xffff)
			replacement = "?";
		if (!replacement)
			continue;
		buffer_append(out, pending, at - pending);
		buffer_append(out, replacement, strlen(replacement));
		pending = g_utf8_next_char(at);
	}
	buffer_append(out, pending, strlen(pending));
}

void escape_append(struct buffer *out, enum syntax syntax, const char *text)
{
	/* Nearly all text is plain ASCII, and that needs no copy. */
	const char *end = text;

	while (*end >= ' ' && *end <= '~' && !replacements[syntax][(int)*end])
		end++;
	buffer_append(out, text, end - text);
	if (*end)
		append_with_care(out, syntax, end);
}
