#include "cli/config.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <ini.h>
#include <unistd.h>

#include "base/problem.h"
#include "base/text_file.h"
#include "cli/commands.h"

enum {
	MAX_FILE_BYTES = 1 << 20,
	MAX_LINE_BYTES = 8192,
};

struct reading {
	struct settings *settings;
	/* Takes the values that a flag overrides, which are checked all the same. */
	struct settings overridden;
	char *directory;
	const char *rest;
	unsigned line;
	unsigned *set_on_line; /* for each row of flag_table */
	struct buffer fault;
};

static const struct flag *find_flag(const char *key)
{
	auto_free char *name = g_strdelimit(g_ascii_strdown(key + strspn(key, "-"), -1), "_", '-');

	for (const struct flag *flag = flag_table; flag < flag_table + flag_count; flag++)
		if (flag->commands & FLAGS_SERVE && !flag->is_not_a_key &&
		    strcmp(flag->name, name) == 0)
			return flag;
	return NULL;
}

/* What is not shaped like a key may be a secret in the wrong file, and is not repeated. */
static int refuse_key(const char *key, const char *value, struct buffer *fault)
{
	if (!value || !*value || *value == '=' || strpbrk(key, " \t"))
		return refuse(fault, "this line sets no flag of `dwell serve`; write KEY = VALUE");
	return refuse(fault,
		      "the key \"%.64s\" is unknown; the keys are the flags of `dwell serve`", key);
}

static int unquote(char *value, struct buffer *fault)
{
	size_t length = strlen(value);

	if (*value != '"' && *value != '\'')
		return 0;
	if (length < 2 || value[length - 1] != *value)
		return refuse(fault, "a quote is not closed before the line's end or its comment");
	memmove(value, value + 1, length - 2);
	value[length - 2] = '\0';
	return 0;
}

static int set_switch(struct settings *settings, const struct flag *flag, const char *value,
		      struct buffer *fault)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (g_ascii_strcasecmp(value, words[i]) == 0)
			return i % 2 ? flag_apply(flag, settings, NULL, fault) : 0;
	return refuse(fault, "%s cannot be \"%.64s\": give true or false", flag->name, value);
}

static bool names_a_file(const struct flag *flag)
{
	return strcmp(flag->value_name, "FILE") == 0 || strcmp(flag->value_name, "DIR") == 0;
}

static int set_value(struct reading *reading, const struct flag *flag, const char *text)
{
	struct settings *settings = reading->settings;
	char *value = xstrdup(text ?: (flag->value_name ? "" : "true"));

	array_push(&settings->texts, value);
	if (unquote(value, &reading->fault) < 0)
		return -EINVAL;
	if (flag->value_name && names_a_file(flag) && *value && !g_path_is_absolute(value)) {
		value = g_build_filename(reading->directory, value, NULL);
		array_push(&settings->texts, value);
	}
	array_foreach(given, &reading->settings->given)
		if (*given == flag)
			settings = &reading->overridden;
	return flag->value_name ? flag_apply(flag, settings, value, &reading->fault)
				: set_switch(settings, flag, value, &reading->fault);
}

static int set_key(struct reading *reading, const char *section, const char *key, const char *value)
{
	const struct command *command = command_find(section);
	const struct flag *flag = find_flag(key);

	if (command && command->flags != FLAGS_SERVE)
		return refuse(&reading->fault,
			      "[%s] is not read, since only `dwell serve` has settings", section);
	if (!flag)
		return refuse_key(key, value, &reading->fault);

	unsigned *line = &reading->set_on_line[flag - flag_table];

	if (*line && !flag->is_repeatable)
		return refuse(&reading->fault, "%s is already set on line %u; remove one of them",
			      flag->name, *line);
	*line = reading->line;
	return set_value(reading, flag, value);
}

static int on_key(void *reading, const char *section, const char *key, const char *value)
{
	return set_key(reading, section, key, value) == 0;
}

/* inih would take the rest of a long line for another line. */
static char *on_line(char *line, int size, void *context)
{
	struct reading *reading = context;
	size_t length = strcspn(reading->rest, "\n");

	if (!*reading->rest)
		return NULL;
	reading->line++;
	if (length >= (size_t)size) {
		buffer_printf(&reading->fault, "the line is longer than %d bytes", MAX_LINE_BYTES);
		return NULL;
	}
	*(char *)mempcpy(line, reading->rest, length) = '\0';
	reading->rest += length + (reading->rest[length] == '\n');
	return line;
}

static int parse(struct settings *settings, const char *text, struct buffer *problem)
{
	static char comment_signs[] = ";#";
	struct reading reading = { .settings = settings,
				   .directory = g_path_get_dirname(settings->config),
				   .rest = text,
				   .set_on_line = xcalloc(flag_count, sizeof(unsigned)) };

	ini_max_line = MAX_LINE_BYTES + 1;
	ini_inline_comment_prefixes = comment_signs;
	ini_allow_multiline = false; /* an indented line is a line like any other */
	ini_allow_no_value = true;
	ini_stop_on_first_error = true;

	bool has_failed =
		ini_parse_stream(on_line, &reading, on_key, &reading) || reading.fault.size;

	if (has_failed)
		buffer_printf(problem, "%s:%u: %s", settings->config, reading.line,
			      reading.fault.data ?: "a heading is not closed by ]");
	settings_clear(&reading.overridden);
	buffer_clear(&reading.fault);
	free(reading.set_on_line);
	free(reading.directory);
	return has_failed ? -EINVAL : 0;
}

int config_read(struct settings *settings, struct buffer *problem)
{
	auto_free char *text = NULL;

	if (!settings->config && faccessat(AT_FDCWD, DEFAULT_CONFIG, F_OK, AT_EACCESS) < 0 &&
	    errno == ENOENT)
		return 0;
	settings->config = settings->config ?: DEFAULT_CONFIG;
	return text_file_read(settings->config, "the settings", MAX_FILE_BYTES, &text, problem)
		       ?: parse(settings, text, problem);
}

int config_check(const struct settings *settings, struct buffer *problem)
{
	bool is_unix = settings->listen.any.sa_family == AF_UNIX;
	auto_free char *address = listener_describe(&settings->listen, settings->tls_cert);

	if (!settings->tls_cert != !settings->tls_key)
		return refuse(problem,
			      "--tls-cert and --tls-key go together; give both or neither");
	if (is_unix && settings->tls_cert)
		return refuse(problem,
			      "a Unix socket takes no TLS; remove --tls-cert and --tls-key");
	if (!is_unix && (settings->socket.mode || settings->socket.has_group))
		return refuse(problem, "--socket-mode and --socket-group do not protect a port; "
				       "remove them, or give --listen unix:PATH");
	if (!listener_is_local(&settings->listen) && !settings->token_file && !settings->no_auth)
		return refuse(problem,
			      "anyone who can reach %s could read every profile: add --token-file, "
			      "give --listen a loopback address or a Unix socket, or add --no-auth",
			      address);
	if (settings->allow_probes && !is_unix && !settings->token_file && !settings->no_auth)
		return refuse(
			problem,
			"with --allow-probes, whoever may read profiles could put probes into any "
			"program: add --token-file, give --listen a Unix socket, or add --no-auth");
	return push_settings_check(&settings->push, problem);
}
