/* Where a command's result goes. It is checked before the work and written after it. In between
 * nothing shows in the directory, and an old file stays until the new one is whole. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "profile/profile.h"

struct output;

/* These log a failure, and return 0 or -errno. */

/* A @path of NULL or "-" is the standard output. A terminal is refused if @is_binary. */
int output_new(const char *path, bool is_binary, struct output **out);
/* A terminal gets no control character but line ends and tabs. */
int output_write(struct output *output, const struct buffer *contents);

/* Whether it is a file that can be opened later, and not a pipe or device. */
bool output_is_file(const struct output *output);
/* Whether what is written to the descriptor @stream would be mixed into it. That does no harm on a
 * device such as a terminal. */
bool output_shares_stream(const struct output *output, int stream);
/* Returns the width of the terminal that it is, or 0. */
size_t output_columns(const struct output *output);
void output_free(struct output *output);
DEFINE_CLEANUP(output)

/* Puts the comments of @profile on stderr, for a format that has no place for them. */
void output_log_comments(const struct profile *profile);
