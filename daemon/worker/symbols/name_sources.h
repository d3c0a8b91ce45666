/* Every source of names but DWARF, in order of preference. Runs in the worker. */
#pragma once

#include "object/naming.h"
#include "worker/elf/elf_file.h"

/* Fills the empty @naming with a place for each of the file @offsets. @debug may be NULL. */
void name_sources_ask(const struct elf_file *file, const struct elf_file *debug,
		      const uint64_t *offsets, size_t count, struct naming *naming);
