/* Loads the part of a file's DWARF that tells lines and inlining, and its CFI. Runs in the worker.
 */
#pragma once

#include "base/cursor.h"
#include "worker/elf/elf_file.h"

/* What line tables are read from. A section that the file lacks is empty. */
struct line_sections {
	struct cursor line, line_str, str;
};

/* Returns its size when unpacked, or 0 if the file has none. */
uint64_t dwarf_sections_size(const struct elf_file *file);

/* Gives it to libdw, and hides the rest of the DWARF, which libdw would read too. If it @is_paged
 * it is read as it is used, which needs pager_start(). Else it is read now, and from here on the
 * file's descriptor is not needed. */
struct line_sections dwarf_sections_load(struct elf_file *file, bool is_paged);

/* Has the CFI paged if it is over @limit_bytes, which needs pager_start(). Takes NULL. */
void dwarf_sections_page_cfi(struct elf_file *file, size_t limit_bytes);
