#include "profile/system_module.h"

#include <string.h>

#include "base/alloc.h"

/* The first that matches counts. Up to 2.33, glibc's files have its version in their names. musl's
 * loader is its whole library. */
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

/* What is linked or inlined into programs from the libraries of C, C++, Rust and Go. */
static const struct {
	const char *prefix;
	bool is_template;
} functions[] = {
	{ "std::", true },      { "__gthread_", true }, { "_start", false },
	{ "__", false },        { "pthread_", false },  { "core::", false },
	{ "<std::", false },    { "<core::", false },   { "<alloc::", false },
	{ "runtime.", false },  { "runtime/", false },  { "syscall.", false },
	{ "internal/", false }, { "sync.", false },
};

static bool starts_with(const char *text, const char *prefix)
{
	return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

enum system_module system_module_find(const char *file_name)
{
	for (size_t i = 0; i < COUNT_OF(modules); i++)
		if (starts_with(file_name, modules[i].prefix))
			return modules[i].kind;
	return SYSTEM_MODULE_NONE;
}

bool system_module_is_template(const char *function, const char *source)
{
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (functions[i].is_template && starts_with(function, functions[i].prefix))
			return true;
	return strstr(source, "/include/c++/") || starts_with(source, "/rustc/");
}

bool system_module_has_frame(const char *path, const char *function)
{
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (starts_with(function, functions[i].prefix))
			return true;
	return system_module_find(basename(path)) != SYSTEM_MODULE_NONE;
}
