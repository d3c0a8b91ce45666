/* Fitting printable text into the columns of a terminal, where a character takes up to two. */
#pragma once

#include "base/buffer.h"

size_t layout_width(const char *text);
/* That of the one character at @at: 0, 1 or 2. */
size_t layout_character_width(const char *at);
/* Returns @text with an ellipsis for as much of its middle as is too wide. The caller frees it. */
char *layout_shorten(const char *text, size_t width) __attribute__((returns_nonnull));
/* Appends @text as lines, broken at spaces; all but the first are indented. */
void layout_wrap(struct buffer *out, const char *text, size_t width);
/* Returns the part of @path after its last slash. */
const char *layout_file_name(const char *path);
