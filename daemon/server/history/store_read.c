/* store_read(): which chapters, sums and windows answer a reading. */
#include <errno.h>
#include <sys/param.h>

#include "base/interrupt.h"
#include "server/history/chapter_filter.h"
#include "server/history/reading.h"
#include "server/store/store_state.h"
#include "server/store/sums.h"

/* A search over more time than this takes a chapter's choice of stalls, if that cannot hide those
 * of a process that was asked for. */
#define MAX_STALL_SEARCH_NS (6 * 3600 * NS_PER_S)
/* Telling threads apart multiplies the size and the time of a long range's reply, so it gets less
 * room for that unless the labels were chosen or a report needs them. */
#define MAX_THREADED_NS (15 * 60 * NS_PER_S)
#define UNCHOSEN_ROOM_DIVISOR 4
/* Among fewer chapters, remembering their stacks costs more than it saves. */
#define MIN_REMEMBERING_CHAPTERS 3
#define BROAD_LABELS (LABEL_BIT(LABEL_STATE) | LABEL_BIT(LABEL_IDLE))

struct search {
	struct reading *reading;
	sqlite3 *snapshot; /* of history.db, or NULL */
	uint64_t clock_ahead_ns, before_ns;
	struct chapter_filter filter;
	bool is_long;
	bool is_suspect; /* see struct store */
	int64_t suspect_chapter;

	const struct chapter *chapter; /* or NULL */
	sqlite3 *database;             /* that has it */
	struct names names;
	int names_result;
	struct chapter_cursor cursor;
};

static uint64_t steady_ns(const struct search *search, uint64_t stored_ns)
{
	return stored_ns - search->clock_ahead_ns;
}

/* Returns @extent by the clock of the reading's period. */
static struct period place_extent(const struct search *search, struct extent extent)
{
	if (search->reading->period.is_unix)
		return (struct period){ extent.from_unix_ns, extent.to_unix_ns, true };
	return (struct period){ steady_ns(search, extent.from_ns), steady_ns(search, extent.to_ns),
				false };
}

static struct period place(const struct search *search, const struct head *head)
{
	return place_extent(search, head_extent(head));
}

static bool overlaps(const struct search *search, const struct head *head)
{
	struct period span = place(search, head);

	return period_overlaps(&search->reading->period, span.from_ns, span.to_ns);
}

static void note_error(struct search *search, int error)
{
	if (error != -EBADMSG) {
		search->reading->past.is_store_unreadable = true;
	} else if (search->database == search->snapshot && !search->is_suspect) {
		search->is_suspect = true;
		search->suspect_chapter = search->chapter ? search->chapter->id : 0;
	}
}

static void note_loss(struct search *search, struct loss loss)
{
	struct period span = place_extent(search, loss.extent);

	if (steady_ns(search, loss.extent.from_ns) < search->before_ns &&
	    period_overlaps(&search->reading->period, span.from_ns, span.to_ns))
		reading_note_loss(search->reading,
				  (struct profile_loss){ loss.extent.from_unix_ns,
							 loss.extent.to_unix_ns, loss.is_partial });
}

/* Notes that @extent of the chapter has been left out because of @error, unless it is empty. */
static void leave_out(struct search *search, struct extent extent, int error)
{
	if (extent.from_ns == extent.to_ns)
		return;
	note_error(search, error);
	if (error == -EBADMSG)
		note_loss(search, (struct loss){ .extent = extent });
}

static bool may_have_stalls(const struct search *search, const struct head *head)
{
	struct period span = place(search, head);

	return search->reading->selection.parts & SELECT_STALLS &&
	       period_overlaps(&search->reading->period,
			       span.from_ns - MIN(span.from_ns, head->stall_lead_ns), span.to_ns);
}

/* NULL stands for every type. */
static unsigned parts_of_type(const struct profile_type *type)
{
	unsigned parts = 0;

	if (!type)
		return PART_BIT(PART_RUNNING) | PART_BIT(PART_WAITING) | PART_BIT(PART_OTHER_KINDS);
	for (unsigned state = 1; state & LABEL_ANY_STATE; state <<= 1)
		if (type->states & state)
			parts |= PART_BIT(draft_part_of(type->kind, state));
	return parts;
}

static unsigned wanted_parts(const struct search *search)
{
	const struct selection *selection = &search->reading->selection;
	const unsigned times = PART_BIT(PART_RUNNING) | PART_BIT(PART_WAITING);
	unsigned parts = 0;

	if (selection->parts & SELECT_SAMPLES)
		parts = parts_of_type(selection->type);
	if (parts & times && selection->drops_stacks &&
	    chapter_filter_unneeded_labels(&search->filter) == TALLY_KEY_LABELS)
		parts = (parts & ~times) | PART_BIT(PART_TOTALS);
	if (selection->parts & SELECT_LENGTHS)
		parts |= PART_BIT(PART_LENGTHS);
	return parts | (selection->parts & SELECT_STALLS ? PART_BIT(PART_STALLS) : 0);
}

/* Windows that need only the sound start of a damaged dictionary are still read. */
static void load_names(struct search *search, unsigned parts)
{
	int streams = parts & ~PART_BIT(PART_TOTALS) ? NAMES_STREAMS : STREAM_LABELS + 1;

	if (search->filter.names)
		return;
	search->names_result =
		chapter_load_names(search->database, search->chapter->id, streams, &search->names);
	if (search->names_result < 0)
		note_error(search, search->names_result);
	chapter_filter_enter_chapter(&search->filter, &search->names);
}

static void cover(struct search *search, const struct head *head)
{
	struct profile_range *sum;

	reading_cover(search->reading, &head->range);
	sum = profile_range(search->reading->sum.profile);
	sum->shed_labels |= head->range.shed_labels;
	sum->has_shed_frames |= head->range.has_shed_frames;
	sum->shed_stalls += head->range.shed_stalls;
}

static void add_stalls(struct search *search, const struct head *head)
{
	chapter_filter_add_stalls(&search->filter, &search->cursor.stalls,
				  head->range.start_unix_ns, steady_ns(search, head->from_ns));
}

static void add_runs(struct search *search)
{
	chapter_credit_runs(&search->cursor);
	chapter_filter_add(&search->filter, PART_WAITING, &search->cursor.entries[PART_WAITING]);
}

static void flush(struct search *search)
{
	if (!search->filter.names)
		return;
	add_runs(search);
	chapter_filter_flush(&search->filter);
}

static bool is_whole_in_one_sum(const struct search *search)
{
	const struct head *head = &search->chapter->head;
	const struct reading *reading = search->reading;
	struct period span = place(search, head);
	uint64_t start_ns = head->range.start_unix_ns, step_ns = reading->step_ns;

	return search->chapter->state == CHAPTER_SUMMED &&
	       steady_ns(search, head->to_ns) <= search->before_ns &&
	       reading->period.from_ns <= span.from_ns && span.to_ns <= reading->period.to_ns &&
	       (!step_ns || start_ns / step_ns == (start_ns + head->range.duration_ns) / step_ns);
}

/* Only windows have their times in them, and so can show that a head belongs to its rows. */
static bool starts_with_window(const struct search *search)
{
	struct chapter_cursor cursor =
		chapter_cursor_over(search->database, search->chapter, 0, &search->names);
	int r = chapter_next(&cursor);

	chapter_cursor_clear(&cursor);
	return r > 0;
}

static bool has_sum(struct search *search, int result)
{
	if (result == -EBADMSG)
		note_error(search, result);
	return result > 0;
}

/* Returns the parts that had a sound sum. */
static unsigned read_sums(struct search *search, unsigned parts)
{
	struct chapter_cursor *cursor = &search->cursor;
	const struct chapter *chapter = search->chapter;
	uint32_t filtered = selection_filtered_labels(&search->reading->selection);
	unsigned read = 0;
	uint64_t left_out = 0;

	for (int part = 0; part < ENTRY_PARTS; part++) {
		entry_list *entries = &cursor->entries[part];

		if (!(parts & PART_BIT(part)) ||
		    !has_sum(search,
			     sums_read(search->database, chapter, &search->names, part,
				       chapter_filter_unneeded_labels(&search->filter), entries)))
			continue;
		chapter_filter_add(&search->filter, part, entries);
		read |= PART_BIT(part);
	}
	if (parts & PART_BIT(PART_STALLS) && search->is_long && !(filtered & ~BROAD_LABELS) &&
	    has_sum(search, sums_read_stalls(search->database, chapter, &search->names,
					     &cursor->stalls, &left_out))) {
		add_stalls(search, &chapter->head);
		profile_range(search->reading->sum.profile)->shed_stalls += left_out;
		read |= PART_BIT(PART_STALLS);
	}
	return read;
}

static int take_window(struct search *search, unsigned parts)
{
	struct chapter_cursor *cursor = &search->cursor;

	if (!cursor->has_lost_runs || !(parts & PART_BIT(PART_WAITING)))
		return chapter_take(cursor, parts);
	add_runs(search);

	int r = chapter_take_behind_loss(cursor, &search->names, parts);

	if (r == 0 && cursor->entries[PART_TOTALS].count)
		note_loss(search, (struct loss){ head_extent(&cursor->head), .is_partial = true });
	return r;
}

static void read_window(struct search *search, bool is_covered)
{
	struct chapter_cursor *cursor = &search->cursor;
	const struct head *head = &cursor->head;
	struct period span = place(search, head);
	bool is_inside = reading_wants_window(search->reading, span.from_ns, span.to_ns);
	unsigned parts = is_inside ? cursor->parts : PART_BIT(PART_STALLS) & cursor->parts;

	if (!is_inside && !may_have_stalls(search, head))
		return;
	load_names(search, cursor->parts);
	if (is_inside && !is_covered &&
	    !reading_continues(search->reading, head->range.start_unix_ns, head->range.duration_ns))
		flush(search);
	cursor->is_coarse = chapter_filter_unneeded_labels(&search->filter) == TALLY_KEY_LABELS;

	int r = take_window(search, parts);

	if (r < 0) {
		leave_out(search, head_extent(head), search->names_result ?: r);
		return;
	}
	if (is_inside && !is_covered)
		cover(search, head);
	for (int part = 0; part < ENTRY_PARTS; part++)
		chapter_filter_add(&search->filter, part, &cursor->entries[part]);
	add_stalls(search, head);
}

static void read_windows(struct search *search, bool is_covered)
{
	struct chapter_cursor *cursor = &search->cursor;
	bool looks_past_end = cursor->parts & PART_BIT(PART_STALLS);

	while (!interrupt_is_requested()) {
		struct extent rest = cursor->left;
		int r = chapter_next(cursor);

		/* The rest is read once this file has been set aside. */
		if (r > 0 && cursor->has_lost_runs && cursor->parts & PART_BIT(PART_WAITING) &&
		    !search->chapter->raw_connection)
			r = -EBADMSG;
		if (r < 0) {
			leave_out(search, rest, r);
			return;
		}
		leave_out(search, cursor->skipped, -EBADMSG);
		if (r == 0 || steady_ns(search, cursor->head.to_ns) > search->before_ns ||
		    (!looks_past_end &&
		     place(search, &cursor->head).from_ns >= search->reading->period.to_ns))
			return;
		read_window(search, is_covered);
	}
}

static void read_chapter(struct search *search, const struct chapter *chapter)
{
	bool is_inside = overlaps(search, &chapter->head);
	unsigned parts = wanted_parts(search) & (is_inside ? ~0U : PART_BIT(PART_STALLS));

	search->chapter = chapter;
	search->database = chapter->raw_connection ?: search->snapshot;
	search->names_result = 0;
	search->cursor = chapter_cursor_over(search->database, chapter, 0, &search->names);
	search->cursor.skips_damage = true;
	if (chapter->raw_connection && parts & PART_BIT(PART_WAITING))
		search->cursor.spare_parts = PART_BIT(PART_RUNNING) | PART_BIT(PART_TOTALS);
	if (is_inside)
		load_names(search, parts);

	unsigned summed = 0;

	if (is_inside && !search->names_result && is_whole_in_one_sum(search) &&
	    starts_with_window(search)) {
		reading_turn_to(search->reading, &chapter->head.range);
		summed = read_sums(search, parts);
	}
	if (summed)
		cover(search, &chapter->head);
	search->cursor.parts = parts & ~summed;
	if (search->cursor.parts || !summed)
		read_windows(search, summed);
	flush(search);
	search->reading->past.damaged_count += search->names.is_damaged;
	chapter_filter_leave_chapter(&search->filter);
	chapter_cursor_clear(&search->cursor);
	names_clear(&search->names);
}

static void read_chapters(struct search *search, const chapter_list *chapters)
{
	const struct period *period = &search->reading->period;
	uint64_t searched_ns = 0;
	size_t searched_count = 0;

	array_foreach(chapter, chapters)
		if (overlaps(search, &chapter->head)) {
			struct period span = place(search, &chapter->head);

			searched_count++;
			searched_ns +=
				MIN(span.to_ns, period->to_ns) - MAX(span.from_ns, period->from_ns);
		}
	if (searched_ns > MAX_THREADED_NS && !search->reading->selection.dropped_labels &&
	    !(search->reading->sum.needed_labels & TALLY_KEY_LABELS))
		search->filter.max_entries /= UNCHOSEN_ROOM_DIVISOR;
	search->filter.remembers_stacks = searched_count >= MIN_REMEMBERING_CHAPTERS;
	search->is_long = searched_ns > MAX_STALL_SEARCH_NS;
	array_foreach(chapter, chapters)
		if (steady_ns(search, chapter->head.from_ns) < search->before_ns &&
		    (overlaps(search, &chapter->head) || may_have_stalls(search, &chapter->head)) &&
		    reading_has_room(search->reading))
			read_chapter(search, chapter);
}

static void list_chapters(struct search *search, const struct store *store, chapter_list *chapters)
{
	int r = 0;

	if (store->database)
		r = database_open_snapshot(store->path, &search->snapshot)
			    ?: chapter_list_all(search->snapshot, chapters);
	search->database = search->snapshot;
	if (r < 0)
		note_error(search, r);
	search->reading->past.damaged_count += r == -EBADMSG;
	store_add_raw_chapters(store, chapters);
}

/* A loss is noted before its chapter has been copied, and a backup may have made up for it. */
static void note_past_losses(struct search *search, const struct store *store,
			     const chapter_list *chapters)
{
	bool wants_sleepers = wanted_parts(search) & PART_BIT(PART_WAITING);

	array_foreach(loss, &store->losses) {
		struct head head = { loss->extent.from_ns, .to_ns = loss->extent.to_ns };
		bool has_windows = chapter_list_overlaps(chapters, &head);

		if (loss->is_partial ? has_windows && wants_sleepers : !has_windows)
			note_loss(search, *loss);
	}
}

static void search_files(struct search *search, const struct store *store)
{
	chapter_list chapters = { 0 };

	search->clock_ahead_ns = store->clock_ahead_ns;
	chapter_filter_begin(&search->filter, search->reading,
			     store_max_entries(store->options.memory_bytes));
	list_chapters(search, store, &chapters);
	note_past_losses(search, store, &chapters);
	read_chapters(search, &chapters);
	sqlite3_close(search->snapshot);
	chapter_filter_end(&search->filter);
	array_free(&chapters);
}

static void raise_suspicion(struct store *store, int64_t chapter)
{
	pthread_mutex_lock(&store->lock);
	store->stats.damage_count++;
	store->is_suspect = true;
	store->suspect_chapter = chapter;
	pthread_mutex_unlock(&store->lock);
}

bool store_read(struct store *store, struct reading *reading, uint64_t before_ns)
{
	struct search search = { .reading = reading, .before_ns = before_ns, .names = NAMES_EMPTY };

	pthread_rwlock_rdlock(&store->files_lock);
	if (store->has_clock)
		search_files(&search, store);
	reading->past.is_store_unreadable |= store_has_unreadable_file(store);
	if (search.is_suspect)
		raise_suspicion(store, search.suspect_chapter);
	pthread_rwlock_unlock(&store->files_lock);
	return search.is_suspect;
}

bool store_await_repair(struct store *store, uint64_t timeout_ns)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + timeout_ns);
	int r = 0;

	pthread_mutex_lock(&store->lock);
	while (store->is_suspect && r == 0)
		r = pthread_cond_clockwait(&store->is_inspected, &store->lock, CLOCK_MONOTONIC,
					   &deadline);
	pthread_mutex_unlock(&store->lock);
	return r == 0;
}
