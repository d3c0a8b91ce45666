#include "base/text_file.h"

#include <errno.h>
#include <glib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/problem.h"

#define BYTE_ORDER_MARK "\uFEFF"
#define NO_BREAK_SPACE "\u00A0" /* as in text that was copied from a web page */

static char *normalize(const char *bytes)
{
	static const char *const replacements[][2] = {
		{ "\r\n", "\n" }, { "\r", "\n" }, { BYTE_ORDER_MARK, "" }, { NO_BREAK_SPACE, " " }
	};
	char *text = xstrdup(bytes);

	for (size_t i = 0; i < COUNT_OF(replacements); i++) {
		g_auto(GStrv) parts = g_strsplit(text, replacements[i][0], 0);

		free(text);
		text = g_strjoinv(replacements[i][1], parts);
	}
	return text;
}

int text_file_read(const char *path, const char *what, size_t limit_bytes, char **text,
		   struct buffer *problem)
{
	auto_buffer bytes = { 0 };
	int r = file_read(&bytes, path, limit_bytes);

	if (r == -EFBIG)
		buffer_printf(problem, "%s is larger than %zu KB, the limit for %s", path,
			      limit_bytes >> 10, what);
	else if (r < 0)
		buffer_printf(problem, "cannot read %s in %s: %s", what, path, strerror(-r));
	if (r < 0)
		return r;
	if (bytes.size && memchr(bytes.data, '\0', bytes.size))
		return refuse(problem, "%s holds NUL bytes; save it as UTF-8 text", path);
	*text = normalize(bytes.size ? bytes.data : "");
	return 0;
}

int text_file_read_secret(const char *path, const char *what, char **secret, struct buffer *problem)
{
	auto_free char *text = NULL;
	int r = text_file_read(path, what, TEXT_FILE_MAX_SECRET_BYTES, &text, problem);

	if (r < 0)
		return r;
	if (!*g_strstrip(text))
		return refuse(problem, "%s is empty; put %s in it", path, what);
	if (strchr(text, '\n'))
		return refuse(problem, "%s has several lines; leave only %s in it", path, what);
	/* A curly quote or an invisible character would make a secret that nobody can type. */
	for (const char *at = text; *at; at++)
		if (!g_ascii_isprint(*at))
			return refuse(problem,
				      "byte %td of %s in %s is not printable ASCII; remove it",
				      at - text + 1, what, path);
	*secret = take_ptr(text);
	return 0;
}
