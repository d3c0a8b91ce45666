/* What is library code: the files and functions that lie between a program's own code and the
 * kernel, known by their names. Reports, the rules for waits, and the web page all go by it. */
#pragma once

#include <stdbool.h>

enum system_module {
	SYSTEM_MODULE_NONE,
	SYSTEM_MODULE_LIBC,
	SYSTEM_MODULE_SUPPORT, /* the loader, the vDSO, and the libraries of C++ and the compiler */
};

/* @file_name has no directory. */
enum system_module system_module_find(const char *file_name);
/* Whether a function is a template or an inline function of a standard library, and so is in the
 * program's own file. @source is the path of its source file, or "". */
bool system_module_is_template(const char *function, const char *source);
/* Whether a native frame is library code in the widest sense, which takes in what a language links
 * into each program. @path is that of its module. */
bool system_module_has_frame(const char *path, const char *function);
