/* Packs rules into the format of include/unwind/unwind_table.h as they arrive, in 4 bytes a row. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "object/info.h"
#include "object/unwinder.h"

struct part_writer {
	ARRAY(uint32_t) pages, rows;
	struct map indexes; /* of each rule */
	uint32_t first_page, end;
	uint32_t last_index;
};

struct table_writer {
	struct table_choice choice;
	struct part_writer part; /* of the last entry */
	uint32_t first_part;
	ARRAY(struct unwind_entry) entries;
	ARRAY(uint64_t) words; /* of the finished parts */
	uint64_t end;
};

/* Without a @choice it keeps every part. */
void table_writer_init(struct table_writer *writer, const struct table_choice *choice);
/* Gives @rule to the file offsets from @start up to @end. Offsets below the end of an earlier call
 * keep what they have, and those that no call covers get UNWIND_NONE. */
void table_writer_add(struct table_writer *writer, uint64_t start, uint64_t end,
		      const struct unwind_rule *rule);
/* Clears @writer. The caller frees the table's words. */
struct unwind_table table_writer_finish(struct table_writer *writer);
