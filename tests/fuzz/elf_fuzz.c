/* A whole ELF file, through each of the worker's tasks. */
#include "collector/workers/worker_reply.h"
#include "mutations.h"
#include "objects.h"
#include "worker/elf/debug_file.h"
#include "worker/elf/dwarf_sections.h"
#include "worker/identity.h"
#include "worker/runtimes/recognize.h"
#include "worker/symbols/dwarf_lines.h"
#include "worker/symbols/name_sources.h"

enum {
	PLACES = 48
};

void fuzz_seed(void)
{
	fuzz_add_files("fuzz/samples/*.so");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return fuzz_mutate_in_place(data, size, max_size, seed);
}

static void check_identity(const struct elf_file *file)
{
	struct object_info info, accepted;

	identity_read(file, &info);
	recognize_runtime(file, &info.runtime);
	require(identity_matches(file, &info));
	require(worker_reply_read_info(&(struct buffer){ (char *)&info, sizeof(info), 0 },
				       &accepted) == 0);
}

static void check_report(const struct elf_file *file)
{
	struct worker_report report = { .dwarf_bytes = dwarf_sections_size(file) };
	auto_buffer reply = { 0 };

	debug_file_read_supplement_link(file, &report.supplement);
	buffer_append(&reply, &report, sizeof(report));
	require(worker_reply_take_report(&reply, &report) == 0);
}

/* Spreads the places over the code. */
static void choose_offsets(const struct elf_file *file, uint64_t *offsets)
{
	GElf_Shdr first = { 0 }, last = { .sh_size = file->size };

	elf_file_find_section(file, ".plt", &first);
	elf_file_find_section(file, ".text", &last);
	for (size_t i = 0; i < PLACES; i++)
		offsets[i] =
			(uint32_t)first.sh_offset +
			(uint32_t)(last.sh_offset + last.sh_size - first.sh_offset) / PLACES * i;
}

void fuzz_run(struct cursor input)
{
	scoped(elf_file) *file = elf_file_open(fuzz_file(input));

	if (!file)
		return;

	scoped(elf_file) *debug = debug_file_unpack_embedded(file);
	scoped(dwarf_lines) *lines = NULL;
	auto_naming naming = { 0 };
	uint64_t offsets[PLACES];

	check_identity(file);
	check_report(file);
	check_table(file->elf);
	choose_offsets(file, offsets);
	name_sources_ask(file, debug, offsets, PLACES, &naming);
	check_naming(&naming);
	if (dwarf_sections_size(file) && dwarf_lines_new(file, NULL, SIZE_MAX, &lines) == 0) {
		dwarf_lines_name(lines, &naming);
		check_naming(&naming);
	}
}
