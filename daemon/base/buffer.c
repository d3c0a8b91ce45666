#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"

void *buffer_extend(struct buffer *buffer, size_t size)
{
	buffer->data = array_make_room(buffer->data, &buffer->capacity, buffer->size, size + 1, 1);
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	void *end = buffer_extend(buffer, size);

	if (size)
		memcpy(end, data, size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments, again;

	va_start(arguments, format);
	va_copy(again, arguments);

	int size = vsnprintf(NULL, 0, format, arguments);

	if (size >= 0)
		vsnprintf(buffer_extend(buffer, size), (size_t)size + 1, format, again);
	va_end(again);
	va_end(arguments);
}

int buffer_read_fd(struct buffer *buffer, int fd, size_t limit_bytes)
{
	char block[16384];

	for (;;) {
		ssize_t size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)));

		if (size < 0)
			return -errno;
		buffer_append(buffer, block, size);
		if (buffer->size > limit_bytes)
			return -EFBIG;
		if (size == 0)
			return 0;
	}
}

int buffer_read_file(struct buffer *buffer, const char *path, size_t limit_bytes)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : buffer_read_fd(buffer, fd, limit_bytes);
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
