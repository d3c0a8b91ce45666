#include "worker/unwind/table_builder.h"

#include <sys/param.h>

#include "worker/unwind/bare_code.h"
#include "worker/unwind/idioms.h"

enum {
	/* Each place outside all functions may read one, and a browser has thousands of those. */
	MAX_PEEKED_BLOCKS = 512
};

/* Merges the functions' rules, as they are worked out, with those for bare code. */
struct merger {
	const struct image *image;
	struct table_writer writer;
	rule_spans bare;
	size_t bare_written;
};

static void write_span(struct merger *merger, uint64_t start, uint64_t end,
		       const struct unwind_rule *rule)
{
	const Elf64_Phdr *segment = image_segment_at(merger->image, start, PF_X);

	if (!segment || start >= end)
		return;
	table_writer_add(&merger->writer, start - segment->p_vaddr + segment->p_offset,
			 MIN(end - segment->p_vaddr, segment->p_filesz) + segment->p_offset, rule);
}

/* The writer keeps what came first, so bare code's rules win where both have one. */
static void merge_span(void *context, const struct rule_span *span)
{
	struct merger *merger = context;

	for (; merger->bare_written < merger->bare.count; merger->bare_written++) {
		const struct rule_span *bare = &merger->bare.items[merger->bare_written];

		if (bare->start >= span->end)
			break;
		write_span(merger, span->start, bare->start, &span->rule);
		write_span(merger, bare->start, bare->end, &bare->rule);
	}
	write_span(merger, span->start, span->end, &span->rule);
}

int table_build(Elf *elf, Elf *debug, const struct table_choice *choice, struct unwind_table *table)
{
	auto_image image;
	struct function_index index;
	int error = image_init(&image, elf);

	if (error)
		return error;
	function_index_init(&index, &image, debug);

	struct merger merger = { .image = &image, .bare = bare_code_describe(&index) };

	table_writer_init(&merger.writer, choice);
	array_foreach(function, &index.functions)
		function_index_run(&index, function, &(struct rule_sink){ merge_span, &merger });
	/* An empty span after all code brings out the rest. */
	merge_span(&merger, &(struct rule_span){ .start = UINT64_MAX, .end = UINT64_MAX });
	array_free(&merger.bare);
	function_index_clear(&index);
	*table = table_writer_finish(&merger.writer);
	return 0;
}

/* Returns where the idiom at @start begins as a function, if it covers @address, or else 0. */
static uint64_t idiom_start(struct image *image, uint64_t start, uint64_t address)
{
	rule_spans spans = {};
	bool covers = start <= address && address < idioms_match(image, start, &spans);
	uint64_t found = covers ? start + (spans.items[0].rule.kind == UNWIND_SIGNAL) : 0;

	array_free(&spans);
	return found;
}

static uint64_t function_start(struct function_index *index, uint64_t address)
{
	const struct indexed_function *function = function_index_find(index, address);

	if (function)
		return function->start + function_index_is_signal_return(index, function);
	if (!index->image || index->image->blocks.count > MAX_PEEKED_BLOCKS)
		return address;

	uint64_t start = idiom_start(index->image, index->image->entry, address);

	return start ?: idiom_start(index->image, address, address) ?: address;
}

void table_function_starts(Elf *elf, const uint64_t *addresses, size_t count, uint64_t *starts)
{
	auto_image image;
	struct function_index index = {};

	if (image_init(&image, elf) == 0)
		function_index_init(&index, &image, NULL);
	for (size_t i = 0; i < count; i++)
		starts[i] = function_start(&index, addresses[i]);
	function_index_clear(&index);
}
