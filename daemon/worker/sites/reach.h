/* Follows a function's calls and jumps through its file, to where control may leave for code that
 * is not known. Runs in the worker. */
#pragma once

#include "object/sites.h"
#include "worker/sites/linkage.h"
#include "worker/unwind/function_index.h"

/* What a function's names tell. */
enum trait {
	TRAIT_NEEDS_RETURN_ADDRESS = 1,
	TRAIT_PLAIN = 2, /* it need not be followed */
	TRAIT_EXPORTED = 4,
};

struct reach_file {
	const struct function_index *index;
	struct linkage *linkage;
	const struct map *traits; /* by address, a uint8_t of them */
};

bool traits_have(const struct map *traits, uint64_t address, enum trait trait);

/* Without @follows_calls it follows only jumps, which pass the return address on. */
enum site_hazard reach_judge(const struct reach_file *file, uint64_t address, bool follows_calls);
