#include "object/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* libiberty has its own xrealloc() and xmemdup(). So base/alloc.h stays out of this file, and so
 * does cplus_demangle(), which would link them in. */

/* Other languages put dots in names too, so only a known word starts a suffix. */
static bool is_compiler_suffix(const char *dot)
{
	static const char *const numbered[] = {
		".cold.", ".part.",     ".isra.",   ".constprop.",
		".llvm.", ".lto_priv.", ".__uniq.", ".specialized."
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbered); i++) {
		size_t length = strlen(numbered[i]);

		if (strncmp(dot, numbered[i], length) == 0 && isdigit((unsigned char)dot[length]))
			return true;
	}
	return strcmp(dot, ".cold") == 0 || strcmp(dot, ".localalias") == 0;
}

static char *demangle_with(const char *symbol, int options)
{
	char *bare = strdup(symbol);

	if (!bare)
		abort();
	for (char *dot = bare; *dot && (dot = strchr(dot + 1, '.'));)
		if (is_compiler_suffix(dot))
			*dot = '\0';

	/* Rust's older scheme is also valid C++, so it goes first. */
	char *name = rust_demangle(bare, options) ?: cplus_demangle_v3(bare, options);

	if (!name)
		return bare;
	free(bare);
	return name;
}

char *demangle(const char *symbol)
{
	return demangle_with(symbol, DMGL_PARAMS | DMGL_ANSI);
}

char *demangle_briefly(const char *symbol)
{
	return demangle_with(symbol, DMGL_ANSI);
}
