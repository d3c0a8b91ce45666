/* Files, lines and inlined functions from DWARF. Runs in the worker. */
#pragma once

#include "object/naming.h"
#include "worker/elf/elf_file.h"

struct dwarf_lines;

/* The files must outlive it. @supplement is what dwz has moved out of @file, or NULL. DWARF that is
 * too large for a worker with @memory_bytes is paged, which needs pager_start(). Other DWARF is
 * loaded now, so that the files' descriptors can be closed. Returns 0 or -ENOEXEC. */
int dwarf_lines_new(struct elf_file *file, struct elf_file *supplement, size_t memory_bytes,
		    struct dwarf_lines **out);
bool dwarf_lines_are_paged(const struct dwarf_lines *lines);
void dwarf_lines_free(struct dwarf_lines *lines);
DEFINE_CLEANUP(dwarf_lines)

/* Adds what DWARF knows to the places that have no line. */
void dwarf_lines_name(struct dwarf_lines *lines, struct naming *naming);
