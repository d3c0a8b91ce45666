/* The functions that a file has unwind data for, from all sources, in the order of their code. */
#pragma once

#include "worker/elf/go_table.h"
#include "worker/unwind/cfi_entry.h"
#include "worker/unwind/rule.h"

/* Where two describe the same code, the earlier one is believed. */
enum function_source {
	SOURCE_GO,
	SOURCE_EH_FRAME,
	SOURCE_DEBUG_FRAME,
	SOURCE_DEBUG_FILE,
	SOURCE_COUNT
};

struct indexed_function {
	uint64_t start;
	uint32_t size;
	uint32_t source : 2;
	uint32_t position : 30; /* within that source */
};

struct function_index {
	struct image *image;
	struct go_table go;
	struct cfi_section sections[SOURCE_COUNT]; /* Go's is empty */
	ARRAY(struct indexed_function) functions;  /* disjoint, each inside an executable segment */
};

/* @debug is the separate debug file, or NULL. Both it and @image must outlive @index. */
void function_index_init(struct function_index *index, struct image *image, Elf *debug);
void function_index_clear(struct function_index *index);

/* Returns the function that covers @address, or NULL. */
const struct indexed_function *function_index_find(const struct function_index *index,
						   uint64_t address);
/* Gives @sink the rules of one of the index's functions. */
void function_index_run(struct function_index *index, const struct indexed_function *function,
			const struct rule_sink *sink);
/* Whether @function declares, by its second instruction, that it has no caller. */
bool function_index_is_root(struct function_index *index, const struct indexed_function *function);
/* Whether @function is a signal trampoline, whose unwind data starts one byte before its code. */
bool function_index_is_signal_return(struct function_index *index,
				     const struct indexed_function *function);
