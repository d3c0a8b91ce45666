/* For tests of unwind tables: a file with its table. */
#pragma once

#include "object_fixture.h"
#include "worker/elf/image.h"
#include "worker/unwind/table_builder.h"

struct tabled_file {
	int fd;
	struct image image;
	struct unwind_table table;
};

/* @debug_path may be NULL. */
struct tabled_file *tabled_file_open(const char *path, const char *debug_path);
void tabled_file_free(struct tabled_file *file);
DEFINE_CLEANUP(tabled_file)

struct unwind_rule tabled_file_rule(const struct tabled_file *file, uint64_t address);
/* The address of @symbol, according to nm. */
uint64_t tabled_address_of(const char *path, const char *symbol);
