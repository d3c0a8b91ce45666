/* Messages for the operator: one line each on stderr, from any thread. Control characters are
 * replaced, so a name from a profiled program cannot reach the terminal as an escape. In the
 * journal each has its priority. */
#pragma once

/* Returns @error, so that a caller can log and fail in one statement. In @format, %m is the text
 * of -@error. */
int log_error(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
