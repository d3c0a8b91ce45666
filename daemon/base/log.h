/* Messages for the operator: one line each on stderr, from any thread. Control characters are
 * replaced, so a name from a profiled program cannot reach the terminal as an escape. In the
 * journal each has its priority. */
#pragma once

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
	LOG_LEVELS
};

/* Ends with NULL. */
extern const char *const log_level_names[LOG_LEVELS + 1];

/* Leaves out the messages past @level, which is LOG_LEVEL_INFO until then. Call it before there are
 * other threads or processes. */
void log_set_level(enum log_level level);

/* Returns @error, so that a caller can log and fail in one statement. In @format, %m is the text
 * of -@error. */
int log_error(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For what explains a missing stack or name: once for a process or a file, not for each sample. */
void log_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));
