/* Decides where a return probe is safe. Runs in the worker.
 *
 * Such a probe swaps the function's return address for the kernel's own until it returns. Whatever
 * reads the stack meanwhile, moves it or switches to another one goes wrong. */
#pragma once

#include "object/sites.h"
#include "worker/sites/linkage.h"
#include "worker/unwind/function_index.h"

struct hazards {
	struct function_index *index;
	struct linkage *linkage;
	enum site_hazard of_file;
	bool is_c_library;
	unsigned habits;   /* what its imports tell */
	struct map traits; /* by address, what a function's names tell */
};

/* Both @index and @linkage must outlive @hazards. */
void hazards_init(struct hazards *hazards, struct function_index *index, struct linkage *linkage);
void hazards_clear(struct hazards *hazards);

/* Call for every symbol of the file, before any function is judged. */
void hazards_note_symbol(struct hazards *hazards, const GElf_Sym *symbol, const char *name,
			 bool is_dynamic);
enum site_hazard hazards_judge(struct hazards *hazards, uint64_t address);
