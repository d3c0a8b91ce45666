/* Which record of a perf map or jitdump describes each address by now. It holds no names. */
#pragma once

#include <glib.h>

#include "worker/jit/code_worker.h"

struct indexed_code {
	struct code_entry entry; /* without a name_hash, a vacancy that code has left */
	/* The position until which other code may have been in its place, or 0. */
	uint64_t replaced_position;
	uint64_t position;
};

/* All zeroes is an empty index. */
struct code_index {
	GTree *by_start;
};

/* Ends all code that @entry overlaps. @position is above 0, and grows from call to call. */
void code_index_add(struct code_index *index, const struct code_entry *entry, uint64_t position);
const struct indexed_code *code_index_find(const struct code_index *index, uint64_t address);
/* Forgets the code that was added before @position. */
void code_index_forget(struct code_index *index, uint64_t position);
/* Forgets the oldest code if there is too much. */
void code_index_limit(struct code_index *index, size_t limit_bytes);
size_t code_index_size_bytes(const struct code_index *index);
void code_index_clear(struct code_index *index);
