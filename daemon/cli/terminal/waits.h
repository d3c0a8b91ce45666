/* The replies of /stalls and /threads, for a person. Stacks are printed innermost first. A reply
 * may lack anything, or hold values of any type. */
#pragma once

#include <json-c/json_object.h>

#include "cli/terminal/page.h"

/* These return false if @reply is not of that route. */

/* Stalls with the same stacks share an entry. A waker's stack goes beside the sleeper's where both
 * fit in @columns. */
bool waits_print_stalls(struct json_object *reply, size_t max_entries, size_t columns,
			struct page *page);
/* Threads of a program with the same state and stack share an entry. */
bool waits_print_threads(struct json_object *reply, struct page *page);
