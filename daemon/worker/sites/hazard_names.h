/* What the names of symbols and libraries say about the safety of return probes. */
#pragma once

#include <stdbool.h>

#include "object/sites.h"

enum name_use {
	NAME_IMPORTED = 1,
	NAME_IN_PROGRAM = 2, /* defined there */
	NAME_IN_LIBRARY = 4,
	NAME_NEEDED = 8, /* of a library */
	NAME_SONAME = 16,
};

/* Returns what holds for every function of a file that uses @name so. */
enum site_hazard hazard_of_name(const char *name, enum name_use use);

/* It returns twice, was never called, or looks at its return address. */
bool name_needs_return_address(const char *name);
/* For the functions of the C library: it may run, or unwind through, its caller's code. */
bool name_calls_back(const char *name);
/* A function of the C library that is known to do neither. */
bool name_is_plain(const char *name);
