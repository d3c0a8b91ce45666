#include "profile/system_module.h"

#include <string.h>

#include "base/alloc.h"

/* The first that matches counts. Up to 2.33, glibc's files have its version in their names. musl's
 * loader is its whole library. The web page has the same list, in views/stall_detail.js. */
static const struct {
	const char *prefix;
	enum system_module kind;
} modules[] = {
	{ "libc.", SYSTEM_MODULE_LIBC },        { "libc-2.", SYSTEM_MODULE_LIBC },
	{ "libpthread", SYSTEM_MODULE_LIBC },   { "ld-musl", SYSTEM_MODULE_LIBC },
	{ "ld-", SYSTEM_MODULE_SUPPORT },       { "[vdso]", SYSTEM_MODULE_SUPPORT },
	{ "libstdc++", SYSTEM_MODULE_SUPPORT }, { "libc++", SYSTEM_MODULE_SUPPORT },
	{ "libgcc_s", SYSTEM_MODULE_SUPPORT },
};

enum system_module system_module_find(const char *file_name)
{
	for (size_t i = 0; i < COUNT_OF(modules); i++)
		if (*file_name == *modules[i].prefix &&
		    strncmp(file_name, modules[i].prefix, strlen(modules[i].prefix)) == 0)
			return modules[i].kind;
	return SYSTEM_MODULE_NONE;
}
