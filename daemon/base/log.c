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

__attribute__((format(printf, 3, 0))) static void log_line(const char *priority, const char *prefix,
							   const char *format, va_list arguments)
{
	auto_free char *printable = text_format_printable(format, arguments);

	fprintf(stderr, "%s%s%s\n", writes_to_journal() ? priority : "dwell: ", prefix, printable);
}

int log_error(int error, const char *format, ...)
{
	va_list arguments;

	errno = -error;
	va_start(arguments, format);
	log_line(SD_ERR, "", format, arguments);
	va_end(arguments);
	return error;
}

void log_warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line(SD_WARNING, "warning: ", format, arguments);
	va_end(arguments);
}

void log_info(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line(SD_INFO, "", format, arguments);
	va_end(arguments);
}
