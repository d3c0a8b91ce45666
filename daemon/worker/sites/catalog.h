/* Every name that a file has for code, from all sources. Runs in the worker. */
#pragma once

#include "worker/elf/elf_file.h"
#include "worker/elf/go_table.h"

struct catalog {
	const struct elf_file *file, *debug; /* the second may be NULL */
	const struct go_table *go;
};

struct catalog_entry {
	const GElf_Sym *symbol; /* made up for a function in Go's table */
	const char *name;       /* as in the file */
	bool is_dynamic;
	bool is_function; /* else it is data, an import or a mere label */
};

/* A function comes once for each of its names in each table. */
void catalog_visit(const struct catalog *catalog,
		   void (*visit)(const struct catalog_entry *entry, void *context), void *context);
/* Whether exported functions are all that have names. */
bool catalog_is_stripped(const struct catalog *catalog);
