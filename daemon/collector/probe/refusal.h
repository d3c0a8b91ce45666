/* Sentences that say why something cannot be probed. Whatever they quote comes out printable. */
#pragma once

#include "base/buffer.h"
#include "base/nearest.h"

/* Adds to @problem, and returns @error. */
int refusal_add(struct buffer *problem, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Adds "; the nearest are a, b and c", if there are any. */
void refusal_add_nearest(struct buffer *problem, const struct nearest *nearest);
/* Adds @name as the item at @index in a list of @count. */
void refusal_add_item(struct buffer *problem, const char *name, size_t index, size_t count);
