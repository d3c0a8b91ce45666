/* cmocka, the headers that it needs first, and what any test may use. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define assert_contains(text, part)                                                                \
	(strstr(text, part) ? (void)0 : ({ fail_msg("no \"%s\" in \"%s\"", part, text); }))

/* Draws from random(), which a test seeds. */
static inline uint64_t random_below(uint64_t limit)
{
	return ((uint64_t)random() << 31 | (uint64_t)random()) % limit;
}

static inline int remove_visited(const char *path, const struct stat *status, int kind,
				 struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

/* Returns 0 or -1. */
static inline int remove_tree(const char *path)
{
	return nftw(path, remove_visited, 16, FTW_DEPTH | FTW_PHYS);
}
