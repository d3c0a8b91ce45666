/* Go's pclntab. An input is a byte of flags and the parts below. The table's header and the
 * runtime's moduledata are made to fit them, and the last part is then XORed over those two. */
#include <sys/param.h>

#include "objects.h"
#include "worker/symbols/go_symbols.h"

enum {
	NAMES,
	UNITS,
	FILES,
	VALUES,
	FUNCTIONS,
	CODE,
	INLINE_TREE,
	PATCH,
	PARTS
};

enum {
	IS_ARM64 = 1,
	IS_1_20 = 2,
	IS_MERGED = 4, /* into other data, as by a C linker */
	COUNT_SHIFT = 3,

	CODE_AT = 1 << 20,
	TABLE_AT = 2 << 20,
	MODULE_AT = 3 << 20,
	TREE_AT = 4 << 20,
	HEADER_WORDS = 9,
	MODULE_WORDS = 41,
	MAX_SEED_BYTES = 1024,
};

static uint32_t copy_series(const struct go_table *table, const struct go_function *function,
			    uint32_t offset, struct buffer *values)
{
	struct go_series series = go_series_open(table, function, offset);
	struct cursor first = series.bytes;
	uint32_t copied = values->size;

	while (go_series_next(&series))
		continue;
	buffer_append(values, first.at, first.left - series.bytes.left);
	return offset ? copied : 0;
}

/* A real table has thousands of functions. A seed has one, whose inlined calls are made up. */
static void add_function(const struct go_table *table, const struct go_function *function,
			 bool is_1_20)
{
	struct cursor code =
		image_read(table->image, function->entry, function->end - function->entry);
	auto_buffer seed = { 0 };
	auto_buffer values = { 0 };
	auto_buffer record = { 0 };

	buffer_extend(&values, 1);

	const uint32_t head[] = { 0,
				  12,
				  code.left,
				  0,
				  0,
				  0,
				  0,
				  copy_series(table, function, function->sp_deltas, &values),
				  copy_series(table, function, function->file_numbers, &values),
				  copy_series(table, function, function->lines, &values),
				  3,
				  0,
				  7 };
	const uint32_t tail[] = { 4 << 24 | function->flags << 8,
				  0,
				  0,
				  copy_series(table, function, function->inline_indexes, &values),
				  0,
				  0,
				  0,
				  0 };

	buffer_append(&record, head, sizeof(head) - (is_1_20 ? 0 : sizeof(*head)));
	buffer_append(&record, tail, sizeof(tail));
	buffer_printf(&seed, "%c", table->image->is_arm64 | is_1_20 * IS_1_20 | 1 << COUNT_SHIFT);
	fuzz_put_part(&seed, function->name, strlen(function->name) + 1);
	fuzz_put_part(&seed, (uint32_t[4]){ 0 }, 16);
	fuzz_put_part(&seed, "main.go", 8);
	fuzz_put_part(&seed, values.data, values.size);
	fuzz_put_part(&seed, record.data, record.size);
	fuzz_put_part(&seed, code.at, code.left);
	fuzz_put_part(&seed, (uint32_t[10]){ 0 }, 40);
	if (seed.size <= MAX_SEED_BYTES)
		fuzz_add_seed(&seed);
}

static void add_functions(struct image *image)
{
	struct go_table table;
	struct go_function function;

	require(go_table_find(&table, image));
	for (uint32_t i = 0; go_table_function(&table, i, &function); i++)
		if (function.flags || i % 32 == 0)
			add_function(&table, &function, i % 3);
}

void fuzz_seed(void)
{
	fuzz_each_image("fuzz/samples/gopher-*", add_functions);
}

static struct elf_file *wrap(uint8_t flags, const struct cursor *parts)
{
	uint64_t words[HEADER_WORDS + MODULE_WORDS] = { 0 }, *header = words,
				      *module = words + HEADER_WORDS;
	auto_buffer table = { 0 };

	header[0] =
		(flags & IS_ARM64 ? 0x0804ULL : 0x0801ULL) << 48 | 0xfffffff0 | !!(flags & IS_1_20);
	header[1] = flags >> COUNT_SHIFT;
	buffer_extend(&table, HEADER_WORDS * sizeof(*words));
	for (int part = NAMES; part <= FUNCTIONS; part++) {
		header[4 + part] = table.size;
		buffer_append(&table, parts[part].at, parts[part].left);
	}
	module[0] = TABLE_AT;
	module[1] = TABLE_AT + header[4 + NAMES];
	module[20] = CODE_AT + cursor_unsigned_at(parts[FUNCTIONS], 0, 4);
	module[22] = CODE_AT;
	module[38] = module[40] = TREE_AT;
	for (size_t i = 0; i < MIN(parts[PATCH].left, sizeof(words)); i++)
		((uint8_t *)words)[i] ^= parts[PATCH].at[i];
	memcpy(table.data, header, HEADER_WORDS * sizeof(*words));

	const struct fuzz_section sections[] = {
		{ ".text", SHF_EXECINSTR, CODE_AT, .bytes = parts[CODE] },
		{ flags & IS_MERGED ? ".rodata" : ".gopclntab", 0, TABLE_AT,
		  .bytes = fuzz_bytes(&table) },
		{ ".go.buildinfo", 0, MODULE_AT,
		  .bytes = { (void *)module, .left = MODULE_WORDS * sizeof(*words) } },
		{ ".data", 0, TREE_AT, .bytes = parts[INLINE_TREE] },
	};

	return fuzz_wrap(flags & IS_ARM64, 0, sections, COUNT_OF(sections));
}

void fuzz_run(struct cursor input)
{
	uint8_t flags = cursor_unsigned(&input, 1);
	struct cursor parts[PARTS];
	auto_naming naming = { 0 };

	for (int part = 0; part < PARTS; part++)
		parts[part] = fuzz_take_part(&input);

	scoped(elf_file) *file = wrap(flags, parts);

	check_table(file->elf);
	for (uint64_t at = CODE_AT - 1; at < CODE_AT + parts[CODE].left;
	     at += 1 + parts[CODE].left / 8)
		array_push(&naming.places, (struct naming_place){ at, at, .is_loaded = true });
	naming_select(&naming, NAMING_WITHOUT_NAME);
	go_symbols_name(file->elf, &naming);
	check_naming(&naming);
}
