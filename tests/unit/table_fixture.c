#include "table_fixture.h"

#include <fcntl.h>

struct tabled_file *tabled_file_open(const char *path, const char *debug_path)
{
	struct tabled_file *file = xcalloc(1, sizeof(*file));
	auto_close int debug_fd = debug_path ? open(debug_path, O_RDONLY | O_CLOEXEC) : -1;

	elf_version(EV_CURRENT);
	file->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (image_init(&file->image, elf_begin(file->fd, ELF_C_READ, NULL)) != 0)
		fail_msg("cannot read %s", path);

	Elf *debug = debug_path ? elf_begin(debug_fd, ELF_C_READ, NULL) : NULL;

	assert_int_equal(table_build(file->image.elf, debug, NULL, &file->table), 0);
	elf_end(debug);
	return file;
}

void tabled_file_free(struct tabled_file *file)
{
	if (!file)
		return;
	free(file->table.words);
	elf_end(file->image.elf);
	image_clear(&file->image);
	fd_close(&file->fd);
	free(file);
}

struct unwind_rule tabled_file_rule(const struct tabled_file *file, uint64_t address)
{
	const Elf64_Phdr *segment = image_segment_at(&file->image, address, PF_X);

	assert_non_null(segment);
	return unwinder_find_rule(&file->table, address - segment->p_vaddr + segment->p_offset);
}

uint64_t tabled_address_of(const char *path, const char *symbol)
{
	return strtoull(fixture_shell("llvm-nm %s | grep -F -w -m1 '%s'", path, symbol), NULL, 16);
}
