/* The reading side of chapter.h. */
#include <errno.h>
#include <sys/param.h>

#include "server/store/chapter.h"

enum {
	COLUMN_ID,
	COLUMN_HEAD,
	COLUMN_FIRST_PART
};

static const char *const part_columns[PARTS] = {
	[PART_RUNNING] = "running", [PART_WAITING] = "waiting", [PART_OTHER_KINDS] = "wakers",
	[PART_LENGTHS] = "lengths", [PART_TOTALS] = "totals",   [PART_STALLS] = "stalls",
	[PART_RUNS] = "runs",
};

struct chapter_cursor chapter_cursor_over(sqlite3 *database, const struct chapter *chapter,
					  unsigned parts, const struct names *names)
{
	return (struct chapter_cursor){ database,
					chapter->id,
					parts,
					.names = names,
					.has_lost_runs = chapter->may_lack_start,
					.left = head_extent(&chapter->head) };
}

static bool follows_runs(const struct chapter_cursor *cursor)
{
	return cursor->parts & PART_BIT(PART_WAITING);
}

static void resume(struct chapter_cursor *cursor)
{
	unsigned parts = cursor->parts | cursor->spare_parts | follows_runs(cursor) << PART_RUNS;
	auto_buffer sql = { 0 };

	buffer_printf(&sql, "SELECT id, head");
	for (int part = 0; part < PARTS; part++)
		buffer_printf(&sql, ", %s", parts & PART_BIT(part) ? part_columns[part] : "NULL");
	/* Once it gets to the last column, SQLite checks that the sizes of all add up. */
	buffer_printf(&sql,
		      ", typeof(lengths) FROM windows WHERE chapter = ? AND id > ? ORDER BY id");
	cursor->statement = statement_open(cursor->database, sql.data);
	statement_bind(&cursor->statement, cursor->chapter);
	statement_bind(&cursor->statement, cursor->window);
}

static bool unpack(struct chapter_cursor *cursor, enum part part, entry_list *entries)
{
	struct bounds bounds = chapter_bounds(cursor->names, part);

	/* Runs are told apart by their whole keys. */
	bounds.is_coarse = cursor->is_coarse && part != PART_RUNS;
	return entries_unpack(statement_blob(&cursor->statement, COLUMN_FIRST_PART + part),
			      chapter_units(&cursor->head), bounds, entries);
}

static bool read_head(struct chapter_cursor *cursor)
{
	struct head *head = &cursor->head;

	return head_unpack_window(statement_blob(&cursor->statement, COLUMN_HEAD), head) &&
	       head->from_ns >= cursor->left.from_ns && head->to_ns <= cursor->left.to_ns &&
	       unpack(cursor, PART_RUNS, &cursor->changes);
}

/* Each window starts where the one before it ends, unless the steady clock has caught up with a
 * suspend in between. */
static bool follows(const struct extent *left, const struct extent *next)
{
	return next->from_ns == left->from_ns ||
	       (next->from_ns - left->from_ns > NS_PER_S &&
		head_is_seam(next->from_unix_ns, left->from_unix_ns));
}

/* Moves on to the end of @next, and returns whether that was allowed. */
static bool move_past(struct chapter_cursor *cursor, struct extent next)
{
	struct extent *left = &cursor->left;

	if (!follows(left, &next)) {
		if (!cursor->skips_damage)
			return false;
		cursor->skipped = (struct extent){ left->from_ns, next.from_ns, left->from_unix_ns,
						   MAX(left->from_unix_ns, next.from_unix_ns) };
		cursor->has_lost_runs = true;
		runs_credit(&cursor->runs, &cursor->credits);
		cursor->runs.list.count = 0;
	}
	left->from_ns = next.to_ns;
	left->from_unix_ns = next.to_unix_ns;
	return true;
}

int chapter_next(struct chapter_cursor *cursor)
{
	const struct extent *left = &cursor->left;

	cursor->skipped = (struct extent){ 0 };
	if (!cursor->statement.handle)
		resume(cursor);
	while (statement_step(&cursor->statement)) {
		cursor->window = statement_number(&cursor->statement, COLUMN_ID);
		if (read_head(cursor) && move_past(cursor, head_extent(&cursor->head))) {
			runs_apply(&cursor->runs, &cursor->changes, &cursor->credits);
			return 1;
		}
		if (!cursor->skips_damage)
			return -EBADMSG;
	}
	if (cursor->statement.result < 0)
		return cursor->statement.result;

	struct extent end = { left->to_ns, left->to_ns, left->to_unix_ns, left->to_unix_ns };

	return move_past(cursor, end) ? 0 : -EBADMSG;
}

static void hand_out_credits(struct chapter_cursor *cursor)
{
	array_foreach(credit, &cursor->credits)
		array_push(&cursor->entries[PART_WAITING], *credit);
	cursor->credits.count = 0;
}

int chapter_take(struct chapter_cursor *cursor, unsigned parts)
{
	cursor->stalls.count = 0;
	for (int part = 0; part < ENTRY_PARTS; part++) {
		cursor->entries[part].count = 0;
		if (parts & PART_BIT(part) && !unpack(cursor, part, &cursor->entries[part]))
			return -EBADMSG;
	}
	if (parts & PART_BIT(PART_STALLS) &&
	    !stalls_unpack(statement_blob(&cursor->statement, COLUMN_FIRST_PART + PART_STALLS),
			   cursor->head.range.start_unix_ns,
			   chapter_bounds(cursor->names, PART_STALLS), &cursor->stalls))
		return -EBADMSG;
	if (parts & PART_BIT(PART_WAITING)) {
		cursor->runs.clock_ns += cursor->head.range.duration_ns;
		hand_out_credits(cursor);
	}
	return 0;
}

static bool subtract(struct names *names, const entry_list *entries, uint64_t *ns_by_labels)
{
	array_foreach(entry, entries) {
		uint32_t labels = names_site_labels(names, entry->key.site);

		if (entry->weight > ns_by_labels[labels])
			return false;
		ns_by_labels[labels] -= entry->weight;
	}
	return true;
}

int chapter_find_unknown_sleepers(struct chapter_cursor *cursor, struct names *names,
				  const entry_list *running, const entry_list *waiting)
{
	entry_list *totals = &cursor->entries[PART_TOTALS];
	uint32_t count = names_count(names, NAMES_LABELS);
	auto_free uint64_t *unknown_ns = xcalloc(count + 1, sizeof(*unknown_ns));

	array_foreach(total, totals)
		unknown_ns[total->key.site] += total->weight;
	if (!subtract(names, running, unknown_ns) || !subtract(names, waiting, unknown_ns))
		return -EBADMSG;
	totals->count = 0;
	for (uint32_t labels = 1; labels <= count; labels++)
		if (unknown_ns[labels])
			array_push(totals, (struct entry){ .key.site = labels,
							   .weight = unknown_ns[labels] });
	return 0;
}

int chapter_take_behind_loss(struct chapter_cursor *cursor, struct names *names, unsigned parts)
{
	entry_list *running = &cursor->entries[PART_RUNNING];
	int r = chapter_take(cursor, parts | PART_BIT(PART_RUNNING) | PART_BIT(PART_TOTALS));

	if (r < 0)
		return r;
	runs_credit(&cursor->runs, &cursor->credits);
	hand_out_credits(cursor);
	r = chapter_find_unknown_sleepers(cursor, names, running, &cursor->entries[PART_WAITING]);
	if (!(parts & PART_BIT(PART_RUNNING)))
		running->count = 0;
	return r;
}

void chapter_credit_runs(struct chapter_cursor *cursor)
{
	cursor->entries[PART_WAITING].count = 0;
	runs_credit(&cursor->runs, &cursor->credits);
	hand_out_credits(cursor);
}

void chapter_pause(struct chapter_cursor *cursor)
{
	statement_close(&cursor->statement);
}

void chapter_cursor_clear(struct chapter_cursor *cursor)
{
	chapter_pause(cursor);
	runs_clear(&cursor->runs);
	array_free(&cursor->changes);
	array_free(&cursor->credits);
	for (int part = 0; part < ENTRY_PARTS; part++)
		array_free(&cursor->entries[part]);
	array_free(&cursor->stalls);
}

static void gather_part(struct chapter_cursor *cursor, enum part part, chapter_map_fn *map,
			void *context, struct draft *draft)
{
	array_foreach(entry, &cursor->entries[part]) {
		if (map)
			map(context, &entry->key);
		tally_add(&draft->parts[part], entry);
	}
}

int chapter_gather(struct chapter_cursor *cursor, uint64_t width_ns, chapter_map_fn *map,
		   void *context, struct draft *draft)
{
	int count = 0, r;

	/* Windows end a little early or late. */
	width_ns -= width_ns / 20;
	while ((r = chapter_next(cursor)) > 0 && (r = chapter_take(cursor, cursor->parts)) == 0) {
		for (int part = 0; part < SAMPLE_PARTS; part++)
			gather_part(cursor, part, map, context, draft);
		array_foreach(stall, &cursor->stalls)
			array_push(&draft->stalls, *stall);
		head_join(&draft->head, &cursor->head);
		count++;
		if (draft->head.range.duration_ns >= width_ns)
			break;
	}
	chapter_pause(cursor);
	chapter_credit_runs(cursor);
	gather_part(cursor, PART_WAITING, map, context, draft);
	if (count > 1)
		draft->head.range.past.widest_window_ns = draft->head.range.duration_ns;
	return r < 0 ? r : count;
}
