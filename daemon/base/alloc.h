/* Allocation and scoped ownership.
 *
 * Running out of memory ends the process: Linux overcommits, so the daemon is killed long before
 * malloc() fails, and a helper that meets its address-space limit is meant to die. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Defines type_cleanup() for scoped(type), given struct type and a type_free() that takes NULL. */
#define DEFINE_CLEANUP(type)                                                                       \
	static inline void type##_cleanup(struct type **pointer)                                   \
	{                                                                                          \
		type##_free(*pointer);                                                             \
	}
#define scoped(type) __attribute__((cleanup(type##_cleanup))) struct type
#define auto_free __attribute__((cleanup(alloc_cleanup)))
#define auto_close __attribute__((cleanup(fd_close)))

/* Hands a scoped pointer over to a new owner. */
#define take_ptr(pointer)                                                                          \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

void alloc_cleanup(void *pointer_to_pointer);
/* Closes *@fd unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
