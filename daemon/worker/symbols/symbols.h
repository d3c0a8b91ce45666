/* Names from a file's symbol tables. Runs in the worker. */
#pragma once

#include "object/naming.h"
#include "worker/elf/elf_file.h"

/* Where a table and its strings lie in a file. All zeroes is an empty table. */
struct symbol_table {
	const struct elf_file *file;
	uint64_t offset, count;
	uint64_t strings_offset, strings_size;
};

/* @type is SHT_SYMTAB or SHT_DYNSYM. @file may be NULL. */
struct symbol_table symbols_find_table(const struct elf_file *file, uint32_t type);

/* Names each selected place that a symbol covers. A symbol without a size covers the function that
 * starts at it, as far as the places' function_start tells. Returns whether there are such. */
bool symbols_name(const struct symbol_table *table, struct naming *naming);

/* Sets each of the @count @symbols that the file defines under one of the @names. It is quick if
 * the first name does not occur in the file, and then sets none. */
void symbols_find_named(const struct symbol_table *table, const char *const *names, size_t count,
			GElf_Sym *symbols);

/* Returns the name of the symbol at @index, which the caller frees, or NULL. */
char *symbols_read_name(const struct symbol_table *table, uint64_t index);

/* Calls @visit for each symbol that has a name. */
void symbols_visit(const struct symbol_table *table,
		   void (*visit)(const GElf_Sym *symbol, const char *name, void *context),
		   void *context);
