#include "objects.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>

#include "worker/unwind/table_builder.h"

enum {
	MAX_SECTIONS = 4
};

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segments[MAX_SECTIONS];
	Elf64_Shdr none, names, sections[MAX_SECTIONS];
	char strings[128];
};

struct elf_file *fuzz_wrap(bool is_arm64, uint64_t entry, const struct fuzz_section *sections,
			   size_t count)
{
	struct headers headers = {
		.file = { .e_ident = ELFMAG "\2\1\1",
			  .e_type = ET_DYN,
			  .e_machine = is_arm64 ? EM_AARCH64 : EM_X86_64,
			  .e_version = EV_CURRENT,
			  .e_entry = entry,
			  .e_phoff = offsetof(struct headers, segments),
			  .e_shoff = offsetof(struct headers, none),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = count,
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = count + 2,
			  .e_shstrndx = 1 },
		.names = { .sh_type = SHT_STRTAB,
			   .sh_offset = offsetof(struct headers, strings),
			   .sh_size = sizeof(headers.strings) },
	};
	auto_buffer bytes = { 0 };
	char *name = headers.strings + 1;

	buffer_extend(&bytes, sizeof(headers));
	for (size_t i = 0; i < count; i++) {
		const struct fuzz_section *section = &sections[i];

		headers.segments[i] = (Elf64_Phdr){
			.p_type = PT_LOAD,
			.p_flags = section->flags & SHF_EXECINSTR ? PF_X : PF_W,
			.p_offset = bytes.size,
			.p_vaddr = section->address,
			.p_filesz = section->bytes.left + section->extra_bytes,
		};
		headers.sections[i] = (Elf64_Shdr){ .sh_name = name - headers.strings,
						    .sh_type = SHT_PROGBITS,
						    .sh_flags = section->flags,
						    .sh_addr = section->address,
						    .sh_offset = bytes.size,
						    .sh_size = section->bytes.left };
		name = stpcpy(name, section->name) + 1;
		buffer_append(&bytes, section->bytes.at, section->bytes.left);
	}
	memcpy(bytes.data, &headers, sizeof(headers));

	struct elf_file *file = elf_file_open(fuzz_file(fuzz_bytes(&bytes)));

	require(file);
	return file;
}

void fuzz_each_image(const char *pattern, void (*visit)(struct image *image))
{
	glob_t found;

	require(glob(pattern, GLOB_BRACE, NULL, &found) == 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_close int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		scoped(elf_file) *file = elf_file_open(fd);

		require(file);

		auto_image image;

		require(image_init(&image, file->elf) == 0);
		visit(&image);
	}
	globfree(&found);
}

void check_step(const struct unwind_rule *rule)
{
	static uint64_t words[128];
	const struct stack_copy stack = { 1 << 20, (const char *)words, sizeof(words) };
	struct walk before = { .pc = 0x1234, .known = UINT32_MAX }, after;
	uint64_t missing;

	for (size_t i = 0; !words[COUNT_OF(words) - 1]; i++)
		words[i] = stack.address + 8 * (i + 2);
	for (size_t i = 0; i < COUNT_OF(before.registers); i++)
		before.registers[i] = stack.address + 8 * i;
	after = before;
	if (unwinder_step(&after, rule, &stack, &missing) != WALK_GOES_ON)
		require(after.pc == before.pc &&
			memcmp(after.registers, before.registers, sizeof(after.registers)) == 0);
	require(!missing || missing - stack.address >= stack.size);
}

static void check_rule(const struct unwind_rule *rule, bool is_arm64)
{
	int registers = is_arm64 ? UNWIND_ARM64_REGISTERS : UNWIND_X86_64_REGISTERS;

	require(rule->kind <= UNWIND_UNSUPPORTED && rule->cfa_register < registers);
	for (int saved = 0; saved < UNWIND_SAVED_COUNT; saved++) {
		require(UNWIND_PLACE_OF(rule, saved) <= UNWIND_LOST);
		if (UNWIND_PLACE_OF(rule, saved) == UNWIND_IN_REGISTER)
			require((uint16_t)rule->saved_offset[saved] < registers);
	}
	check_step(rule);
}

static void check_rows(const struct unwind_table *table, bool is_arm64)
{
	const struct unwind_header *header = (const void *)table->words;
	const uint32_t *pages = (const void *)(table->words + UNWIND_HEADER_WORDS);
	const uint32_t *rows = (const void *)(table->words + header->rows_at);
	const struct unwind_rule *rules = (const void *)(table->words + header->rules_at);
	size_t rule_count = (table->word_count - header->rules_at) / UNWIND_RULE_WORDS;
	uint64_t last_offset = 0;
	uint32_t last_index = 0;

	require(pages[0] == 1 && !rows[0] && rules[0].kind == UNWIND_NONE);
	for (uint64_t page = 0, row = 1; page < header->page_count; page++) {
		require(pages[page] == row);
		for (; row < pages[page + 1]; row++) {
			uint64_t offset = (header->first_page + page) << UNWIND_PAGE_SHIFT |
					  (rows[row] & UNWIND_PAGE_MASK);
			uint32_t index = rows[row] >> UNWIND_PAGE_SHIFT;
			struct unwind_rule at = unwinder_search_part(table, offset),
					   before = unwinder_search_part(table, offset - 1);

			require(row == 1 || offset > last_offset);
			require(index < rule_count && index != last_index);
			/* Those would be another part's. */
			require(offset == UNWIND_PART_BYTES ||
				memcmp(&at, &rules[index], sizeof(at)) == 0);
			require(!offset || memcmp(&before, &rules[last_index], sizeof(at)) == 0);
			last_offset = offset;
			last_index = index;
		}
	}
	require(!last_index);
	for (size_t i = 0; i < rule_count; i++)
		check_rule(&rules[i], is_arm64);
}

void check_table(Elf *elf)
{
	struct unwind_table table, part;
	int r = table_build(elf, NULL, NULL, &table);

	require(r == 0 || r == -ENOEXEC);
	if (r < 0)
		return;

	struct unwind_directory directory = unwinder_read_directory(&table);

	for (uint64_t i = 0; i < directory.part_count; i++) {
		require(unwinder_find_part(&table, (directory.first_part + i) << UNWIND_PART_SHIFT,
					   &part));
		if (part.word_count)
			check_rows(&part, elf64_getehdr(elf)->e_machine == EM_AARCH64);
	}
	free(table.words);
}

void check_sites(const struct object_sites *sites)
{
	array_foreach(site, &sites->list) {
		require(*site->name && fuzz_is_printable(site->name));
		require(site->facts.fault < FAULT_COUNT && site->facts.hazard < HAZARD_COUNT);
		require(site == sites->list.items || strcmp(site[-1].name, site->name) <= 0);
	}
	array_foreach(hint, &sites->hints)
		require(fuzz_is_printable(*hint));
}

void check_names(const struct object_names *names, size_t count)
{
	require(names->count == count);
	for (const struct object_place *place = names->places; count--; place++) {
		require(place->function_start <= place->address);
		for (size_t i = 0; i < place->line_count; i++) {
			const struct object_line *line = &place->lines[i];

			require(*line->name && fuzz_is_printable(line->name));
			require(fuzz_is_printable(line->system_name) &&
				fuzz_is_printable(line->file));
		}
	}
}

void check_naming(const struct naming *naming)
{
	auto_buffer encoded = { 0 };
	auto_naming decoded = { 0 };

	naming_encode(naming, &encoded);
	require(naming_decode(&decoded, encoded.data, encoded.size, naming->places.count) == 0);

	scoped(object_names) *names = naming_export(&decoded);

	check_names(names, naming->places.count);
}
