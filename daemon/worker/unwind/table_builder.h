/* Turns a file's unwind data into a table. Runs in the worker. */
#pragma once

#include <libelf.h>

#include "worker/unwind/table_writer.h"

/* Builds the table of @elf, an x86-64 or arm64 file. @debug is its separate debug file, or NULL.
 * Without a @choice it has every part. The caller frees table->words. Returns 0 or -errno. */
int table_build(Elf *elf, Elf *debug, const struct table_choice *choice,
		struct unwind_table *table);

/* For each of the ascending virtual @addresses, stores where its function starts according to the
 * unwind data, or the address itself where that says nothing. The byte before a signal trampoline
 * stands for its start, which is then one above the address. */
void table_function_starts(Elf *elf, const uint64_t *addresses, size_t count, uint64_t *starts);
