/* The part of a file's DWARF that tells lines and inlining. Runs in the worker. */
#pragma once

#include "object/elf_file.h"

/* Returns the memory that it takes, or 0 if the file has none. */
uint64_t dwarf_sections_size(const struct elf_file *file);

/* Reads and unpacks it, and hides the rest of the DWARF from libdw, which would read it all. From
 * here on libdw has no use for the file's descriptor. */
void dwarf_sections_load(struct elf_file *file);
