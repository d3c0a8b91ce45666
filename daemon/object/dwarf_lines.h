/* Files, lines and inlined functions from DWARF. Runs in the worker. */
#pragma once

#include "object/elf_file.h"
#include "object/naming.h"

struct dwarf_lines;

/* Loads all that it will need, so that the files' descriptors can be closed. The files must outlive
 * it. @supplement is what dwz has moved out of @file, or NULL. Returns 0 or -ENOEXEC. */
int dwarf_lines_new(struct elf_file *file, struct elf_file *supplement, struct dwarf_lines **out);
void dwarf_lines_free(struct dwarf_lines *lines);
DEFINE_CLEANUP(dwarf_lines)

/* Adds what DWARF knows to the places that have no line. */
void dwarf_lines_name(struct dwarf_lines *lines, struct naming *naming);
