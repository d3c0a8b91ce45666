#include "server/store/sums.h"

#include <errno.h>

/* A sum must be this many times smaller than what it stands for. */
enum {
	MIN_GAIN = 2
};

const uint32_t sums_grains[SUMS_GRAINS] = { 0, LABEL_BIT(LABEL_CPU), TALLY_KEY_LABELS };

static int insert(sqlite3 *database, struct chapter *chapter, enum part part, unsigned grain,
		  const struct buffer *packed)
{
	auto_statement row = statement_open(database, "INSERT INTO sums VALUES (NULL, ?, ?, ?, ?)");

	chapter->head.size_bytes += packed->size;
	statement_bind(&row, chapter->id);
	statement_bind(&row, part);
	statement_bind(&row, grain);
	statement_bind_blob(&row, packed);
	return statement_run(&row);
}

struct summing {
	struct tally tally;
	unsigned grain;
	size_t read, max_entries;
};

static void add_entries(struct summing *summing, const entry_list *entries)
{
	array_foreach(entry, entries) {
		entry_key_coarsen(&entry->key, sums_grains[summing->grain]);
		tally_add(&summing->tally, entry);
	}
	summing->read += entries->count;
	while (summing->tally.entries.count > summing->max_entries &&
	       summing->grain + 1 < SUMS_GRAINS)
		tally_coarsen(&summing->tally, sums_grains[++summing->grain]);
}

static int write_entries(struct chapter_cursor *cursor, struct chapter *chapter, enum part part,
			 size_t max_entries)
{
	struct summing summing = { .max_entries = max_entries };
	int r;

	while ((r = chapter_next(cursor)) > 0 && (r = chapter_take(cursor, cursor->parts)) == 0)
		add_entries(&summing, &cursor->entries[part]);
	chapter_pause(cursor);
	chapter_credit_runs(cursor);
	add_entries(&summing, &cursor->entries[PART_WAITING]);

	for (size_t finer = summing.read; r == 0 && summing.grain < SUMS_GRAINS; summing.grain++) {
		auto_buffer packed = { 0 };

		tally_coarsen(&summing.tally, sums_grains[summing.grain]);
		if (summing.tally.entries.count * MIN_GAIN > finer)
			continue;
		/* Coarsening makes its own index anew. */
		summing.tally.entries = tally_take(&summing.tally);
		finer = summing.tally.entries.count;
		entries_pack(&summing.tally.entries, chapter_units(&chapter->head), &packed);
		r = insert(cursor->database, chapter, part, summing.grain, &packed);
	}
	tally_clear(&summing.tally);
	return r;
}

/* The grain of the stalls' sum is the number of those that it leaves out. */
static int write_stalls(struct chapter_cursor *cursor, struct chapter *chapter, struct names *names)
{
	auto_buffer packed = { 0 };
	stall_list stalls = { 0 };
	size_t shed = 0;
	int r;

	while ((r = chapter_next(cursor)) > 0 && (r = chapter_take(cursor, cursor->parts)) == 0) {
		array_foreach(stall, &cursor->stalls)
			array_push(&stalls, *stall);
		if (stalls.count > 8 * SUMS_MAX_STALLS)
			shed += draft_trim_stalls(&stalls, names, SUMS_MAX_STALLS, false);
	}
	chapter_pause(cursor);
	shed += draft_trim_stalls(&stalls, names, SUMS_MAX_STALLS, false);
	stalls_pack(&stalls, chapter->head.range.start_unix_ns, &packed);
	array_free(&stalls);
	if (r < 0 || shed < SUMS_MAX_STALLS * (MIN_GAIN - 1))
		return r;
	return insert(cursor->database, chapter, PART_STALLS, (unsigned)shed, &packed);
}

int sums_write(sqlite3 *database, struct chapter *chapter, struct names *names, enum part part,
	       size_t max_entries)
{
	struct chapter_cursor cursor =
		chapter_cursor_over(database, chapter, PART_BIT(part), names);
	int r = database_run_with(database, "DELETE FROM sums WHERE chapter = ? AND part = ?",
				  chapter->id, part);

	if (r == 0)
		r = part == PART_STALLS ? write_stalls(&cursor, chapter, names)
					: write_entries(&cursor, chapter, part, max_entries);
	chapter_cursor_clear(&cursor);
	return r;
}

static int select_sum(struct statement *row, const struct chapter *chapter, enum part part,
		      int64_t coarsest)
{
	statement_bind(row, chapter->id);
	statement_bind(row, part);
	statement_bind(row, coarsest);
	return statement_step(row) ? 1 : row->result;
}

/* No checksum says which sum a row is, so the row and the index must agree on that. */
#define SELECT_SUM                                                                                    \
	"SELECT data, grain FROM sums NOT INDEXED WHERE chapter = ?1 AND part = ?2 AND (id, grain) =" \
	" (SELECT id, grain FROM sums WHERE chapter = ?1 AND part = ?2 AND grain <= ?3"               \
	" ORDER BY grain DESC LIMIT 1)"

int sums_read(sqlite3 *database, const struct chapter *chapter, const struct names *names,
	      enum part part, uint32_t unneeded_labels, entry_list *entries)
{
	auto_statement row = statement_open(database, SELECT_SUM);
	int grain = SUMS_GRAINS - 1;

	while (grain && sums_grains[grain] & ~unneeded_labels)
		grain--;

	int r = select_sum(&row, chapter, part, grain);

	return r > 0 && !entries_unpack(statement_blob(&row, 0), chapter_units(&chapter->head),
					chapter_bounds(names, part), entries)
		       ? -EBADMSG
		       : r;
}

int sums_read_stalls(sqlite3 *database, const struct chapter *chapter, const struct names *names,
		     stall_list *stalls, uint64_t *left_out)
{
	auto_statement row = statement_open(database, SELECT_SUM);
	int r = select_sum(&row, chapter, PART_STALLS, UINT32_MAX);

	if (r <= 0)
		return r;
	*left_out = (uint32_t)statement_number(&row, 1);
	return stalls_unpack(statement_blob(&row, 0), chapter->head.range.start_unix_ns,
			     chapter_bounds(names, PART_STALLS), stalls)
		       ? 1
		       : -EBADMSG;
}
