/* Seeded properties of the table's format and of its builder. */
#include <errno.h>

#include "base/buffer.h"
#include "table_fixture.h"
#include "worker/symbols/go_symbols.h"
#include "worker/unwind/rule.h"
#include "worker/unwind/table_writer.h"

static void search_finds_what_was_written_and_nothing_between(void **state)
{
	enum {
		SIZE = 150000
	};

	(void)state;
	for (unsigned seed = 0; seed < 36; seed++) {
		auto_free int32_t *model = xcalloc(SIZE, sizeof(*model));
		/* From a row for every byte of a page to rows that span parts. */
		uint64_t longest = 1ULL << seed % 18, base = (uint64_t)seed * seed * 3001;
		struct table_writer writer;

		srandom(seed);
		table_writer_init(&writer, NULL);
		for (uint64_t at = 0, end; (end = at + 1 + random() % longest) < SIZE - 5000;
		     at = end) {
			int32_t depth = (int32_t)(random() % 8);
			struct unwind_rule rule = rule_at_depth(false, depth);

			if (depth)
				table_writer_add(&writer, base + at, base + end, &rule);
			while (at < end)
				model[at++] = depth;
		}

		struct unwind_table table = table_writer_finish(&writer);

		for (uint64_t at = 0; at < SIZE; at++) {
			struct unwind_rule rule = unwinder_find_rule(&table, base + at);

			assert_int_equal(rule.kind, model[at] ? UNWIND_OFFSET : UNWIND_NONE);
			assert_int_equal(rule.cfa_offset, model[at]);
		}
		assert_int_equal(unwinder_find_rule(&table, base - 1).kind, UNWIND_NONE);
		free(table.words);
	}
}

static void assert_part_well_formed(const struct unwind_table *table)
{
	const struct unwind_header *header = (const void *)table->words;
	const uint32_t *pages = (const void *)(table->words + UNWIND_HEADER_WORDS);
	const uint32_t *rows = (const void *)(table->words + header->rows_at);
	size_t rule_count = (table->word_count - header->rules_at) / UNWIND_RULE_WORDS;

	assert_true(pages[header->page_count] <= 2 * (header->rules_at - header->rows_at));
	for (uint32_t page = 0; page < header->page_count; page++)
		for (uint32_t row = pages[page]; row < pages[page + 1]; row++)
			if (rows[row] >> UNWIND_PAGE_SHIFT >= rule_count ||
			    (row > pages[page] &&
			     (rows[row] & UNWIND_PAGE_MASK) <= (rows[row - 1] & UNWIND_PAGE_MASK)))
				fail_msg("row %u is out of order or has no rule", row);
	assert_int_equal(rows[pages[header->page_count] - 1] >> UNWIND_PAGE_SHIFT, 0);
}

static void assert_well_formed(const struct unwind_table *table)
{
	struct unwind_directory directory = unwinder_read_directory(table);
	struct unwind_table part;

	for (uint64_t i = 0; i < directory.part_count; i++) {
		assert_true(unwinder_find_part(
			table, (directory.first_part + i) << UNWIND_PART_SHIFT, &part));
		if (part.word_count)
			assert_part_well_formed(&part);
	}
}

static void the_largest_part_fits_its_limit(void **state)
{
	struct table_writer writer;
	struct unwind_table part;

	(void)state;
	table_writer_init(&writer, NULL);
	for (int32_t at = 0; at < UNWIND_PART_BYTES; at++) {
		struct unwind_rule rule = rule_at_depth(false, 8 + 8 * (at % UNWIND_MAX_RULES));

		table_writer_add(&writer, at, at + 1, &rule);
	}

	struct unwind_table table = table_writer_finish(&writer);

	unwinder_find_part(&table, 0, &part);
	assert_in_range(part.word_count, UNWIND_MAX_PART_WORDS * 0.98, UNWIND_MAX_PART_WORDS);
	free(table.words);
}

static void resolve_go(Elf *elf)
{
	struct object_line lines[4];
	struct go_table go;
	auto_image image;

	if (image_init(&image, elf) != 0 || !go_table_find(&go, &image))
		return;
	for (int i = 0; i < 2000; i++) {
		size_t count = go_symbols_resolve(&go, go.text + random() % 400000, lines, 4);

		assert_true(count <= 4);
		while (count--)
			assert_true(strlen(lines[count].name) > 0 && lines[count].file);
	}
}

/* Returns whether the file still gave a table. */
static bool build_from(char *bytes, size_t size)
{
	Elf *elf = elf_memory(bytes, size);
	struct unwind_table table = {};
	int result = table_build(elf, elf, NULL, &table);

	if (result == 0)
		assert_well_formed(&table);
	else
		assert_int_equal(result, -ENOEXEC);
	resolve_go(elf);
	free(table.words);
	elf_end(elf);
	return result == 0;
}

/* Damages the headers, or else @section, and now and then cuts the file short. */
static void damage(const char *path, const char *section, unsigned rounds)
{
	scoped(tabled_file) *file = tabled_file_open(path, NULL);
	struct cursor target = image_read_section(file->image.elf, section);
	const Elf64_Phdr *segment = image_segment_at(&file->image, target.address, 0);
	auto_buffer original = {};
	unsigned built = 0;

	assert_true(target.left > 0);
	assert_int_equal(buffer_read_file(&original, path, SIZE_MAX), 0);
	for (unsigned seed = 0; seed < rounds; seed++) {
		srandom(seed);

		size_t size = seed % 8 ? original.size : 1 + random() % original.size;
		auto_free char *bytes = xmemdup(original.data, size);
		size_t start =
			seed % 4 == 1 ? 16 : target.address - segment->p_vaddr + segment->p_offset;
		size_t length = seed % 4 == 1 || !target.left ? 700 : target.left;

		for (size_t i = random() % (4 + length / 100) + 1; i--;)
			bytes[(start + random() % length) % size] =
				(char)(random() % 3 ? random() : -1);
		built += build_from(bytes, size);
	}
	assert_true(built > rounds / 2);
}

static void damaged_files_give_a_well_formed_table_or_an_error(void **state)
{
	(void)state;
	fixture_shell(
		"gcc -O2 -pthread -o awkward $SAMPLES/awkward.c && musl-gcc -O2 -static -o musl "
		"$SAMPLES/awkward.c && clang --target=aarch64-linux-gnu -fuse-ld=lld -shared "
		"-nostdlib -o arm64.so $SAMPLES/arm64.s");
	damage("awkward", ".eh_frame", 3000);
	damage("arm64.so", ".eh_frame", 2000);
	damage("musl", ".text", 100);
	damage("/usr/lib/go-1.19/bin/gofmt", ".gopclntab", 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(search_finds_what_was_written_and_nothing_between),
		cmocka_unit_test(the_largest_part_fits_its_limit),
		cmocka_unit_test(damaged_files_give_a_well_formed_table_or_an_error),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
