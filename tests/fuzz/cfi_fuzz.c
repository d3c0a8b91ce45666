/* .eh_frame and .debug_frame. An input is a byte of flags, the section's address, and its bytes. */
#include "objects.h"
#include "worker/unwind/function_index.h"

enum {
	IS_ARM64 = 1,
	IS_DEBUG_FRAME = 2,
	CODE_BYTES = 1 << 20,
};

static void add_section(struct cursor bytes, uint8_t flags)
{
	auto_buffer seed = { 0 };

	buffer_append(&seed, &flags, 1);
	buffer_append(&seed, &bytes.address, 4);
	buffer_append(&seed, bytes.at, bytes.left);
	if (bytes.left)
		fuzz_add_seed(&seed);
}

static void add_sections(struct image *image)
{
	add_section(cfi_find_eh_frame(image).bytes, image->is_arm64);
	add_section(cfi_find_debug_frame(image->elf).bytes, image->is_arm64 | IS_DEBUG_FRAME);
}

void fuzz_seed(void)
{
	fuzz_each_image("fuzz/samples/*.so", add_sections);
}

/* The spans of a function ascend, and lie within it. */
static void check_span(void *context, const struct rule_span *span)
{
	struct code_range *rest = context;

	require(rest->start <= span->start && span->start <= span->end && span->end <= rest->end);
	rest->start = span->end;
}

static void check_index(Elf *elf)
{
	auto_image image;
	struct function_index index;
	uint64_t end = 0;

	require(image_init(&image, elf) == 0);
	function_index_init(&index, &image, NULL);
	array_foreach(function, &index.functions) {
		require(function->start >= end && function->size);
		end = function->start + function->size;
		require(end <= CODE_BYTES && function_index_find(&index, end - 1) == function);
		function_index_run(
			&index, function,
			&(struct rule_sink){ check_span,
					     &(struct code_range){ function->start, end } });
	}
	function_index_clear(&index);
}

void fuzz_run(struct cursor input)
{
	uint8_t flags = cursor_unsigned(&input, 1);
	uint32_t address = cursor_unsigned(&input, 4);
	const struct fuzz_section sections[] = {
		{ ".text", SHF_EXECINSTR, .extra_bytes = CODE_BYTES },
		{ flags & IS_DEBUG_FRAME ? ".debug_frame" : ".eh_frame", 0, address,
		  .bytes = input },
	};
	scoped(elf_file) *file = fuzz_wrap(flags & IS_ARM64, 0, sections, COUNT_OF(sections));

	check_index(file->elf);
	check_table(file->elf);
}
