#include "worker/unwind/function_index.h"

#include <dwarf.h>
#include <sys/param.h>

#include "worker/unwind/cfi_program.h"
#include "worker/unwind/go_rules.h"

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

static void add_go(struct function_index *index)
{
	struct go_function function;
	uint64_t end = 0;

	for (uint32_t i = 0; i < index->go.function_count; i++) {
		if (!go_table_function(&index->go, i, &function))
			continue;

		struct code_range range = go_rules_range(&index->go, &function);

		/* A range can claim the byte before its function, which may not be padding. */
		range.start = MAX(range.start, end);
		if (range.start >= range.end)
			continue;
		add_function(index, range, SOURCE_GO, i);
		end = range.end;
	}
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
	/* Go's .debug_frame only repeats its own table, less what that says of stack switches. */
	if (go_table_find(&index->go, image)) {
		add_go(index);
	} else {
		add_section(index, SOURCE_DEBUG_FRAME, cfi_find_debug_frame(image->elf));
		add_section(index, SOURCE_DEBUG_FILE, cfi_find_debug_frame(debug));
	}
	array_sort(&index->functions, compare_functions);
	drop_overlaps(index);
}

void function_index_clear(struct function_index *index)
{
	array_free(&index->functions);
}

static int compare_with_function(const void *key, const void *item)
{
	const struct indexed_function *function = item;
	uint64_t address = *(const uint64_t *)key;

	return address < function->start ? -1 : address - function->start >= function->size;
}

const struct indexed_function *function_index_find(const struct function_index *index,
						   uint64_t address)
{
	if (!index->functions.count)
		return NULL;
	return bsearch(&address, index->functions.items, index->functions.count,
		       sizeof(struct indexed_function), compare_with_function);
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
	struct go_function go;

	if (function->source == SOURCE_GO && go_table_function(&index->go, function->position, &go))
		go_rules_run(&index->go, &go, sink);
	else if (read_cfi(index, function, &cfi))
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

bool function_index_is_signal_return(struct function_index *index,
				     const struct indexed_function *function)
{
	struct cfi_function cfi;

	return !index->image->is_arm64 && read_cfi(index, function, &cfi) &&
	       cfi.common->is_signal_frame;
}
