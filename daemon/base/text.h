/* Text that comes from users or from profiled programs. The caller frees the strings returned. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* Replaces each byte that is not valid UTF-8 by U+FFFD. */
char *text_make_valid(const char *text) __attribute__((returns_nonnull));
/* The same, and replaces by '?' whatever could end a line or steer a terminal. */
char *text_make_printable(const char *text) __attribute__((returns_nonnull));
/* Returns @text in at most @max_bytes, which are 32 or more. A longer one loses its middle and ends
 * in a hash of the whole, so that texts that differ stay different. */
char *text_fit(const char *text, size_t max_bytes) __attribute__((returns_nonnull));
/* Escapes the value of a label in Prometheus's text format. */
char *text_escape_label(const char *text) __attribute__((returns_nonnull));

/* Formats a line of up to 1,023 bytes, and makes it printable. */
char *text_format_printable(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

/* Takes decimal digits and nothing else. Returns 0, or -EINVAL unless @min <= number <= @max. */
int text_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);
