/* The files that lie between a program's own code and the kernel, known by their names. */
#pragma once

enum system_module {
	SYSTEM_MODULE_NONE,
	SYSTEM_MODULE_LIBC,
	SYSTEM_MODULE_SUPPORT, /* the loader, the vDSO, and the libraries of C++ and the compiler */
};

/* @file_name has no directory. */
enum system_module system_module_find(const char *file_name);
