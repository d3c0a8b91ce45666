#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

__attribute__((format(printf, 2, 0))) static void log_line(const char *prefix, const char *format,
							   va_list arguments)
{
	auto_free char *printable = text_format_printable(format, arguments);

	fprintf(stderr, "dwell: %s%s\n", prefix, printable);
}

int log_error(int error, const char *format, ...)
{
	va_list arguments;

	errno = -error;
	va_start(arguments, format);
	log_line("", format, arguments);
	va_end(arguments);
	return error;
}

void log_warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line("warning: ", format, arguments);
	va_end(arguments);
}

void log_info(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line("", format, arguments);
	va_end(arguments);
}
