#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("dwell: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void alloc_cleanup(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void fd_close(int *fd)
{
	int saved_errno = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved_errno;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size ?: 1));
}

void *xrealloc(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ?: 1, size ?: 1));
}

void *xmemdup(const void *memory, size_t size)
{
	void *copy = xrealloc(NULL, 1, size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return checked(text);
}
