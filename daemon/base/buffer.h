/* A growable string of bytes. All zeroes is an empty buffer; once anything has been added, a NUL
 * follows the contents. */
#pragma once

#include <stddef.h>

struct buffer {
	char *data;
	size_t size, capacity;
};

#define auto_buffer __attribute__((cleanup(buffer_clear))) struct buffer

/* Adds @size zero bytes and returns the first of them. */
void *buffer_extend(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Appends all that is left to read from @fd. Returns 0, -EFBIG once the buffer holds more than
 * @limit_bytes, or another -errno. */
int buffer_read_fd(struct buffer *buffer, int fd, size_t limit_bytes);
int buffer_read_file(struct buffer *buffer, const char *path, size_t limit_bytes);
/* Frees the contents and leaves an empty buffer. */
void buffer_clear(struct buffer *buffer);
