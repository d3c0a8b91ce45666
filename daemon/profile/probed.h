/* What a request for type=event or type=calls asks to have probed, and what then was. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

enum {
	PROBE_MAX_EVENTS = 16,    /* values of event= */
	PROBE_MAX_FUNCTIONS = 64, /* that function= may match */
};

/* One of the two is given. The strings are the owner's. */
struct probe_request {
	ARRAY(const char *) events;
	const char *function; /* BINARY:GLOB */
};

struct probed_function {
	char *name;          /* as profiles name it */
	const char *untimed; /* NULL, or why it has no return probe: "it is Go code" */
};

/* Every function that was matched, called or not, each name once. All zeroes is none. */
struct probed_functions {
	ARRAY(struct probed_function) list;
};

/* Returns the index of the one called @name, or else 0. */
size_t probed_functions_find(const struct probed_functions *functions, const char *name);
struct probed_functions probed_functions_copy(const struct probed_functions *functions);
void probed_functions_clear(struct probed_functions *functions);

/* A copy owns its strings. */
struct probe_request probe_request_copy(const struct probe_request *request);
void probe_request_clear_copy(struct probe_request *copy);
