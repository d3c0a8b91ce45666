/* The entries of DWARF call frame information (CFI), in .eh_frame or .debug_frame: an FDE describes
 * a function, and a CIE what many FDEs share. */
#pragma once

#include "worker/elf/image.h"

struct cfi_common {
	struct cursor program;
	uint64_t code_factor, data_factor, return_column;
	uint8_t address_encoding;
	bool has_augmentation_data, is_signal_frame;
};

struct cfi_section {
	struct cursor bytes;
	bool is_eh_frame;
	/* Neighbouring FDEs nearly always share a CIE, so the last one is kept. */
	bool has_common;
	uint64_t common_offset;
	struct cfi_common common;
};

struct cfi_function {
	uint64_t start, end;
	uint64_t offset; /* of its FDE in the section */
	struct cursor program;
	const struct cfi_common *common; /* valid until the next read from the section */
};

/* Both give an empty section where there is none. @elf may be NULL. */
struct cfi_section cfi_find_eh_frame(const struct image *image);
struct cfi_section cfi_find_debug_frame(Elf *elf);

/* Reads the first usable FDE from *@offset on and moves *@offset past it. False at the end. */
bool cfi_next_function(struct cfi_section *section, uint64_t *offset,
		       struct cfi_function *function);

/* Reads an address in a DW_EH_PE_* @encoding. One that needs a running program fails @cursor. */
uint64_t cfi_read_address(struct cursor *cursor, uint8_t encoding);
