/* The analysis of code without unwind data. An input is a byte of flags, and instructions. */
#include <sys/param.h>

#include "object/table_builder.h"
#include "objects.h"

enum {
	IS_ARM64 = 1,
	IS_PLT = 2,
	IS_ENTRY = 4,
	CODE_ADDRESS = 0x1000,
	SEED_BYTES = 512,
};

static void add_pieces(struct cursor code, uint8_t flags)
{
	while (code.left) {
		struct cursor piece = cursor_take(&code, MIN(code.left, SEED_BYTES));
		auto_buffer seed = { 0 };

		buffer_append(&seed, &flags, 1);
		buffer_append(&seed, piece.at, piece.left);
		fuzz_add_seed(&seed);
	}
}

static void add_code(struct image *image)
{
	add_pieces(image_read_section(image->elf, ".text"), image->is_arm64);
	add_pieces(image_read_section(image->elf, ".plt"), image->is_arm64 | IS_PLT);
	add_pieces(image_read(image, image->entry, SEED_BYTES), image->is_arm64 | IS_ENTRY);
}

/* The C libraries are here for their idioms: entry points, clone() and signal trampolines. */
void fuzz_seed(void)
{
	fuzz_each_image("{fuzz/samples/*.so,workloads/stacks/awkward-musl-static}", add_code);
	fuzz_each_image("/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", add_code);
}

void fuzz_run(struct cursor input)
{
	uint8_t flags = cursor_unsigned(&input, 1);
	const struct fuzz_section code = { flags & IS_PLT ? ".plt" : ".text", SHF_EXECINSTR,
					   CODE_ADDRESS, .bytes = input };
	scoped(elf_file) *file =
		fuzz_wrap(flags & IS_ARM64, flags & IS_ENTRY ? CODE_ADDRESS : 0, &code, 1);
	uint64_t address = CODE_ADDRESS + (flags >> 3), start;

	check_table(file->elf);
	table_function_starts(file->elf, &address, 1, &start);
	require(start >= CODE_ADDRESS && start <= address + 1);
}
