#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

const char *const log_level_names[LOG_LEVELS + 1] = { "error", "warning", "info", "debug" };

static enum log_level last_level = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
	last_level = level;
}

/* Any descendant of a service inherits the variable, wherever its own stderr leads. */
static bool writes_to_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;

	auto_free char *own = xasprintf("%lu:%lu", status.st_dev, status.st_ino);

	return strcmp(own, stream) == 0;
}

__attribute__((format(printf, 2, 0))) static void log_line(enum log_level level, const char *format,
							   va_list arguments)
{
	static const char *const priorities[LOG_LEVELS] = { SD_ERR, SD_WARNING, SD_INFO, SD_DEBUG };
	static const char *const prefixes[LOG_LEVELS] = { "", "warning: ", "", "debug: " };

	if (level > last_level)
		return;

	auto_free char *printable = text_format_printable(format, arguments);

	fprintf(stderr, "%s%s%s\n",
		writes_to_journal() ? priorities[level] : "dwell: ", prefixes[level], printable);
}

int log_error(int error, const char *format, ...)
{
	va_list arguments;

	errno = -error;
	va_start(arguments, format);
	log_line(LOG_LEVEL_ERROR, format, arguments);
	va_end(arguments);
	return error;
}

void log_warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line(LOG_LEVEL_WARNING, format, arguments);
	va_end(arguments);
}

void log_info(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line(LOG_LEVEL_INFO, format, arguments);
	va_end(arguments);
}

void log_debug(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line(LOG_LEVEL_DEBUG, format, arguments);
	va_end(arguments);
}
