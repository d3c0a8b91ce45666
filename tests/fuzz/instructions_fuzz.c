/* The analysis of code without unwind data. An input is a byte of flags, instructions, and a struct
 * described for each function among them that does have some. */
#include <dwarf.h>
#include <sys/param.h>

#include "objects.h"
#include "worker/unwind/function_index.h"
#include "worker/unwind/table_builder.h"

enum {
	IS_ARM64 = 1,
	IS_PLT = 2,
	IS_ENTRY = 4,
	CODE_ADDRESS = 0x1000,
	SEED_BYTES = 256,
};

struct described {
	uint16_t start, size;
	uint8_t program[4];
};

static uint8_t return_column(bool is_arm64)
{
	return is_arm64 ? UNWIND_ARM64_LR : UNWIND_X86_64_REGISTERS;
}

/* @index may be NULL. */
static void add_piece(struct cursor code, uint8_t flags, struct function_index *index)
{
	auto_buffer seed = { 0 };

	buffer_append(&seed, &flags, 1);
	fuzz_put_part(&seed, code.at, code.left);
	for (uint64_t at = 0; index && at < code.left; at++) {
		const struct indexed_function *function =
			function_index_find(index, code.address + at);

		if (!function)
			continue;

		struct described described = {
			at,
			.size = MIN(function->start + function->size - code.address, code.left) - at
		};

		if (function_index_is_root(index, function))
			memcpy(described.program,
			       (uint8_t[]){ DW_CFA_undefined, return_column(flags & IS_ARM64) }, 2);
		buffer_append(&seed, &described, sizeof(described));
		at += described.size - 1;
	}
	fuzz_add_seed(&seed);
}

static void add_code(struct image *image)
{
	for (struct cursor code = image_read_section(image->elf, ".text"); code.left;)
		add_piece(cursor_take(&code, MIN(code.left, SEED_BYTES)), image->is_arm64, NULL);
	add_piece(image_read_section(image->elf, ".plt"), image->is_arm64 | IS_PLT, NULL);
	add_piece(image_read(image, image->entry, SEED_BYTES), image->is_arm64 | IS_ENTRY, NULL);
}

/* What lies around clone() and signal trampolines. */
static void add_idioms(struct image *image)
{
	struct function_index index;

	function_index_init(&index, image, NULL);
	array_foreach(function, &index.functions)
		if (function_index_is_root(&index, function) ||
		    function_index_is_signal_return(&index, function))
			add_piece(image_read(image, function->start - SEED_BYTES / 2, SEED_BYTES),
				  image->is_arm64, &index);
	function_index_clear(&index);
}

void fuzz_seed(void)
{
	fuzz_each_image("{fuzz/samples/*.so,workloads/stacks/awkward-musl-static}", add_code);
	fuzz_each_image("/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", add_code);
	fuzz_each_image("{/usr/aarch64-linux-gnu/lib,/lib/*-linux-gnu}/libc.so.6", add_idioms);
}

static void write_debug_frame(struct cursor functions, bool is_arm64, struct buffer *frame)
{
	const uint8_t common[] = { 14,
				   0,
				   0,
				   0,
				   0xff,
				   0xff,
				   0xff,
				   0xff,
				   1,
				   0,
				   1,
				   0x78,
				   return_column(is_arm64),
				   DW_CFA_def_cfa,
				   is_arm64 ? UNWIND_ARM64_SP : UNWIND_X86_64_SP,
				   is_arm64 ? 0 : 8,
				   is_arm64 ? DW_CFA_nop : DW_CFA_offset | return_column(false),
				   !is_arm64 };

	buffer_append(frame, common, sizeof(common));
	while (functions.left) {
		uint32_t start = cursor_unsigned(&functions, 2),
			 size = cursor_unsigned(&functions, 2);
		const uint32_t entry[] = { 24,   0, CODE_ADDRESS + start,          0,
					   size, 0, cursor_unsigned(&functions, 4) };

		buffer_append(frame, entry, sizeof(entry));
	}
}

void fuzz_run(struct cursor input)
{
	uint8_t flags = cursor_unsigned(&input, 1);
	struct cursor code = fuzz_take_part(&input);
	auto_buffer frame = { 0 };

	write_debug_frame(input, flags & IS_ARM64, &frame);

	const struct fuzz_section sections[] = {
		{ flags & IS_PLT ? ".plt" : ".text", SHF_EXECINSTR, CODE_ADDRESS, .bytes = code },
		{ ".debug_frame", .address = UINT32_MAX, .bytes = fuzz_bytes(&frame) },
	};
	scoped(elf_file) *file = fuzz_wrap(flags & IS_ARM64, flags & IS_ENTRY ? CODE_ADDRESS : 0,
					   sections, COUNT_OF(sections));
	uint64_t address = CODE_ADDRESS + (flags >> 3), start;

	check_table(file->elf);
	table_function_starts(file->elf, &address, 1, &start);
	require(start >= CODE_ADDRESS && start <= address + 1);
}
