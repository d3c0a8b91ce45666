#include "server/push/credentials.h"

#include <errno.h>
#include <stdbool.h>

#include "base/alloc.h"
#include "base/problem.h"
#include "base/text_file.h"

#define HEADER_LINE "^(authorization:|[a-z0-9_-]+:[ \t])"
#define WITH_SCHEME "^(bearer|basic)[ \t]"

enum {
	MAX_FILE_BYTES = 16 << 10,
	MIN_SECRET_BYTES = 4, /* hiding shorter words would leave nothing to read */
};

static void append(GStrv *list, char *text)
{
	size_t count = *list ? g_strv_length(*list) : 0;

	*list = g_renew(char *, *list, count + 2);
	(*list)[count] = text;
	(*list)[count + 1] = NULL;
}

/* Fills @lines with those that are not blank, and trims them. */
static int read_lines(const char *path, const char *what, GStrv *lines, struct buffer *problem)
{
	auto_free char *text = NULL;
	int r = text_file_read(path, what, MAX_FILE_BYTES, &text, problem);

	if (r < 0)
		return r;
	for (const char *at = text; *at; at++)
		if (g_ascii_iscntrl(*at) && *at != '\n' && *at != '\t')
			return refuse(problem, "%s is not plain text; save it as UTF-8", path);

	g_auto(GStrv) all = g_strsplit(text, "\n", -1);

	for (char **line = all; *line; line++)
		if (*g_strstrip(*line))
			append(lines, g_strdup(*line));
	return *lines ? 0 : refuse(problem, "%s is empty; put %s in it", path, what);
}

static bool matches(const char *pattern, const char *line)
{
	return g_regex_match_simple(pattern, line, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* The value's last word is the secret, after any scheme. */
static void note_secret(struct credentials *credentials, const char *header)
{
	g_auto(GStrv) words = g_strsplit_set(strchr(header, ':') + 1, " \t", -1);
	size_t count = g_strv_length(words);

	if (count)
		append(&credentials->secrets, g_strdup(words[count - 1]));
}

static char *make_authorization(struct credentials *credentials, const char *line)
{
	if (matches(WITH_SCHEME, line))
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
	int r = read_lines(path, "the credentials", &lines, problem);

	for (char **line = lines; r == 0 && *line; line++) {
		bool is_header = matches(HEADER_LINE, *line);
		bool is_prose = strpbrk(*line, " \t") && !strchr(*line, ':') &&
				!matches(WITH_SCHEME, *line);

		if (!is_header && (lines[1] || is_prose))
			return refuse(
				problem,
				"%s must hold a token, USER:PASSWORD, or lines of \"Header: value\"",
				path);

		char *header = is_header ? g_strdup(*line) : make_authorization(credentials, *line);

		append(&credentials->headers, header);
		note_secret(credentials, header);
	}
	return r;
}

static int read_tenant(struct credentials *credentials, const char *path, struct buffer *problem)
{
	g_auto(GStrv) lines = NULL;
	int r = read_lines(path, "the tenant's ID", &lines, problem);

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
