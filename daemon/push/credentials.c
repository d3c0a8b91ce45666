#include "push/credentials.h"

#include <errno.h>
#include <stdbool.h>

#include "base/alloc.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HEADER_LINE "^[A-Za-z0-9_-]+:[ \t]"

enum {
	MAX_FILE_BYTES = 16 << 10,
	MIN_SECRET_BYTES = 4, /* hiding shorter words would leave nothing to read */
};

#define refuse(problem, ...) (buffer_printf(problem, __VA_ARGS__), -EINVAL)

static void append(GStrv *list, char *text)
{
	size_t count = *list ? g_strv_length(*list) : 0;

	*list = g_renew(char *, *list, count + 2);
	(*list)[count] = text;
	(*list)[count + 1] = NULL;
}

/* Fills @lines with those that are not blank, and trims them. */
static int read_lines(const char *path, GStrv *lines, struct buffer *problem)
{
	auto_buffer text = { 0 };
	int r = buffer_read_file(&text, path, MAX_FILE_BYTES);

	if (r < 0) {
		buffer_printf(problem, "cannot read %s: %s", path, strerror(-r));
		return r;
	}
	buffer_append(&text, "\n", 1);
	for (size_t i = 0; i < text.size; i++)
		if (g_ascii_iscntrl(text.data[i]) && !g_ascii_isspace(text.data[i]))
			return refuse(problem, "%s is not plain text; save it as UTF-8", path);

	size_t start = g_str_has_prefix(text.data, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	g_auto(GStrv) all = g_strsplit_set(text.data + start, "\r\n", -1);

	for (char **line = all; *line; line++)
		if (*g_strstrip(*line))
			append(lines, g_strdup(*line));
	return *lines ? 0 : refuse(problem, "%s is empty", path);
}

static void note_last_word(struct credentials *credentials, const char *text, char separator)
{
	const char *word = strrchr(text, separator);

	append(&credentials->secrets, g_strdup(word ? word + 1 : text));
}

static char *make_authorization(struct credentials *credentials, const char *line)
{
	if (g_str_has_prefix(line, "Bearer ") || g_str_has_prefix(line, "Basic "))
		return g_strconcat("Authorization: ", line, NULL);
	if (!strchr(line, ':'))
		return g_strconcat("Authorization: Bearer ", line, NULL);

	g_autofree char *encoded = g_base64_encode((const guchar *)line, strlen(line));

	append(&credentials->secrets, g_strdup(strchr(line, ':') + 1));
	return g_strconcat("Authorization: Basic ", encoded, NULL);
}

static int read_auth(struct credentials *credentials, const char *path, struct buffer *problem)
{
	g_auto(GStrv) lines = NULL;
	int r = read_lines(path, &lines, problem);

	for (char **line = lines; r == 0 && *line; line++) {
		bool is_header = g_regex_match_simple(HEADER_LINE, *line, G_REGEX_RAW, 0);

		if (!is_header && lines[1])
			return refuse(
				problem,
				"%s must hold a token, USER:PASSWORD, or lines of \"Header: value\"",
				path);

		char *header = is_header ? g_strdup(*line) : make_authorization(credentials, *line);

		append(&credentials->headers, header);
		note_last_word(credentials, g_strdelimit(header, "\t", ' '), ' ');
	}
	return r;
}

static int read_tenant(struct credentials *credentials, const char *path, struct buffer *problem)
{
	g_auto(GStrv) lines = NULL;
	int r = read_lines(path, &lines, problem);

	if (r < 0)
		return r;
	if (lines[1])
		return refuse(problem, "%s must hold one line, the tenant's ID", path);
	append(&credentials->headers, g_strconcat("X-Scope-OrgID: ", *lines, NULL));
	return 0;
}

int credentials_read(struct credentials *credentials, const char *auth_path,
		     const char *tenant_path, struct buffer *problem)
{
	credentials_clear(credentials);

	int r = auth_path ? read_auth(credentials, auth_path, problem) : 0;

	return r == 0 && tenant_path ? read_tenant(credentials, tenant_path, problem) : r;
}

void credentials_hide(const struct credentials *credentials, struct buffer *text)
{
	for (char **secret = credentials->secrets; text->size && secret && *secret; secret++) {
		size_t size = strlen(*secret);
		char *at = text->data, *end = at + text->size;

		for (; size >= MIN_SECRET_BYTES && (at = memmem(at, end - at, *secret, size));
		     at += size)
			memset(at, '*', size);
	}
}

void credentials_clear(struct credentials *credentials)
{
	g_strfreev(take_ptr(credentials->headers));
	g_strfreev(take_ptr(credentials->secrets));
}
