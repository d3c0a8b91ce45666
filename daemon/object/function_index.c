#include "object/function_index.h"

#include <dwarf.h>

#include "object/cfi_program.h"

enum {
	MAX_POSITION = (1 << 30) - 1
};

static void add_function(struct function_index *index, struct code_range range,
			 enum function_source source, uint64_t position)
{
	const Elf64_Phdr *segment = image_segment_at(index->image, range.start, PF_X);

	if (!segment || range.end - segment->p_vaddr > segment->p_filesz ||
	    range.end - range.start > UINT32_MAX || position > MAX_POSITION)
		return;
	array_push(&index->functions,
		   (struct indexed_function){ range.start, range.end - range.start, source,
					      position });
}

static void add_section(struct function_index *index, enum function_source source,
			struct cfi_section section)
{
	struct cfi_function function;

	index->sections[source] = section;
	for (uint64_t offset = 0; cfi_next_function(&section, &offset, &function);)
		add_function(index, (struct code_range){ function.start, function.end }, source,
			     function.offset);
}

static int compare_functions(const void *left, const void *right)
{
	const struct indexed_function *a = left, *b = right;

	return compare_numbers(a->start, b->start) ?: (int)a->source - (int)b->source;
}

static void drop_overlaps(struct function_index *index)
{
	uint64_t end = 0;
	size_t kept = 0;

	array_foreach(function, &index->functions) {
		if (function->start < end)
			continue;
		end = function->start + function->size;
		index->functions.items[kept++] = *function;
	}
	index->functions.count = kept;
}

void function_index_init(struct function_index *index, struct image *image, Elf *debug)
{
	*index = (struct function_index){ .image = image };
	add_section(index, SOURCE_EH_FRAME, cfi_find_eh_frame(image));
	add_section(index, SOURCE_DEBUG_FRAME, cfi_find_debug_frame(image->elf));
	add_section(index, SOURCE_DEBUG_FILE, cfi_find_debug_frame(debug));
	array_sort(&index->functions, compare_functions);
	drop_overlaps(index);
}

void function_index_clear(struct function_index *index)
{
	array_free(&index->functions);
}

static bool read_cfi(struct function_index *index, const struct indexed_function *function,
		     struct cfi_function *out)
{
	uint64_t offset = function->position;

	return cfi_next_function(&index->sections[function->source], &offset, out);
}

void function_index_run(struct function_index *index, const struct indexed_function *function,
			const struct rule_sink *sink)
{
	struct cfi_function cfi;

	if (read_cfi(index, function, &cfi))
		cfi_run(&cfi, index->image->is_arm64, sink);
}

bool function_index_is_root(struct function_index *index, const struct indexed_function *function)
{
	static const uint8_t one_step = DW_CFA_advance_loc + 1;
	struct cfi_function cfi;

	if (!read_cfi(index, function, &cfi))
		return false;
	cursor_accept(&cfi.program, &one_step, 1);
	return cursor_unsigned(&cfi.program, 1) == DW_CFA_undefined &&
	       cursor_uleb128(&cfi.program) == cfi.common->return_column;
}
