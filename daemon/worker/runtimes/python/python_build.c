#include "runtimes/python/python_build.h"

#include <sys/param.h>

#include "worker/instructions/arm64_instruction.h"
#include "worker/instructions/x86_instruction.h"
#include "worker/runtimes/recognize.h"
#include "worker/symbols/symbols.h"
#include "worker/unwind/function_index.h"

enum {
	MAX_EVALUATOR_BYTES = 1 << 20
};

/* Extension modules link against all of these, so they outlast stripping. */
enum {
	RUNTIME,
	EVALUATOR,
	VERSION,
	SINCE_3_10,
	SINCE_3_9,
	SYMBOLS
};

static const char *const symbol_names[SYMBOLS] = {
	[RUNTIME] = "_PyRuntime",      [EVALUATOR] = "_PyEval_EvalFrameDefault",
	[VERSION] = "Py_Version",      [SINCE_3_10] = "Py_NewRef",
	[SINCE_3_9] = "PyCMethod_New",
};

static bool find_symbols(const struct elf_file *file, uint32_t type, GElf_Sym symbols[SYMBOLS])
{
	struct symbol_table table = symbols_find_table(file, type);

	symbols_find_named(&table, symbol_names, SYMBOLS, symbols);
	return symbols[RUNTIME].st_value && symbols[EVALUATOR].st_value;
}

/* Returns where the next instruction jumps to, or 0. */
static uint64_t take_jump(struct cursor *code, bool is_arm64)
{
	uint64_t address = code->address;
	struct x86_instruction x86;

	if (is_arm64) {
		struct arm64_instruction arm64 =
			arm64_decode(cursor_unsigned(code, ARM64_INSTRUCTION_BYTES));

		return arm64.flow == ARM64_JUMPS || arm64.flow == ARM64_BRANCHES
			       ? address + (int64_t)arm64.target * ARM64_INSTRUCTION_BYTES
			       : 0;
	}
	if (!x86_decode(*code, &x86))
		x86 = (struct x86_instruction){ .end = address + 1 };
	cursor_take(code, x86.end - address);
	return x86.flow == X86_JUMPS || x86.flow == X86_BRANCHES ? x86.target : 0;
}

static void add_part(const struct image *image, uint64_t address, uint64_t size,
		     struct python_build *build)
{
	uint64_t start = image_offset(image, address, PF_X);

	for (int i = 0; start && i < PYTHON_EVALUATOR_PARTS; i++) {
		if (!build->evaluator[i].size || build->evaluator[i].start == start) {
			build->evaluator[i].start = start;
			build->evaluator[i].size = size;
			return;
		}
	}
}

/* A cold part has no symbol in a stripped file. The function jumps into the middle of it. */
static void find_parts(struct image *image, const GElf_Sym *evaluator, struct python_build *build)
{
	uint64_t start = evaluator->st_value, size = MIN(evaluator->st_size, MAX_EVALUATOR_BYTES);
	struct cursor code = image_read(image, start, size);
	struct function_index index;

	add_part(image, start, size, build);
	function_index_init(&index, image, NULL);
	while (code.left) {
		uint64_t target = take_jump(&code, image->is_arm64);
		const struct indexed_function *part =
			target - start < size ? NULL : function_index_find(&index, target);

		if (part && part->start != target)
			add_part(image, part->start, part->size, build);
	}
	function_index_clear(&index);
}

static void read_debug_offsets(const struct image *image, uint64_t runtime,
			       struct python_build *build)
{
	struct cursor words = image_read(image, runtime, PYTHON_DEBUG_WORDS * sizeof(uint64_t));

	if (!cursor_accept_literal(&words, "xdebugpy"))
		return;
	for (int i = 1; i < PYTHON_DEBUG_WORDS; i++) {
		uint64_t word = cursor_unsigned(&words, sizeof(word));

		build->debug_words[i] = MIN(word, UINT16_MAX);
	}
}

static uint16_t read_version(const struct image *image, const GElf_Sym symbols[SYMBOLS])
{
	if (symbols[VERSION].st_value)
		return cursor_unsigned_at(image_read(image, symbols[VERSION].st_value, 4), 2, 2);
	if (symbols[SINCE_3_10].st_value)
		return 0x030a;
	return symbols[SINCE_3_9].st_value ? 0x0309 : 0x0308;
}

bool python_recognize(const struct elf_file *file, uint64_t words[RUNTIME_BUILD_WORDS])
{
	struct python_build build = { 0 };
	GElf_Sym symbols[SYMBOLS] = { 0 };
	auto_image image = { 0 };
	GElf_Shdr header;

	/* A program that embeds the interpreter need not export it. */
	if (!find_symbols(file, SHT_DYNSYM, symbols) &&
	    !(elf_file_find_section(file, ".PyRuntime", &header) &&
	      find_symbols(file, SHT_SYMTAB, symbols)))
		return false;
	if (image_init(&image, file->elf) < 0)
		return false;
	build.version = read_version(&image, symbols);
	build.runtime_distance = symbols[RUNTIME].st_value - symbols[EVALUATOR].st_value;
	read_debug_offsets(&image, symbols[RUNTIME].st_value, &build);
	find_parts(&image, &symbols[EVALUATOR], &build);
	_Static_assert(sizeof(build) <= RUNTIME_BUILD_WORDS * sizeof(*words), "it fits");
	memcpy(words, &build, sizeof(build));
	return true;
}
