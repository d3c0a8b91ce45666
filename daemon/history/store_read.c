/* store_read(): which chapters, sums and windows answer a reading. */
#include <errno.h>
#include <sys/param.h>

#include "base/interrupt.h"
#include "history/sieve.h"
#include "history/store_state.h"
#include "history/sums.h"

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
	sqlite3 *database;
	uint64_t clock_ahead_ns, before_ns;
	struct sieve sieve;
	bool is_long;

	const struct chapter *chapter;
	struct names names;
	bool are_names_damaged;
	struct chapter_cursor cursor;
};

static uint64_t steady_ns(const struct search *search, uint64_t stored_ns)
{
	return stored_ns - search->clock_ahead_ns;
}

/* Returns what @head covers, by the clock of the reading's period. */
static struct period place(const struct search *search, const struct head *head)
{
	uint64_t start_ns = head->range.start_unix_ns;

	if (search->reading->period.is_unix)
		return (struct period){ start_ns, start_ns + head->range.duration_ns, true };
	return (struct period){ steady_ns(search, head->from_ns), steady_ns(search, head->to_ns),
				false };
}

static bool overlaps(const struct search *search, const struct head *head)
{
	struct period span = place(search, head);

	return period_overlaps(&search->reading->period, span.from_ns, span.to_ns);
}

static bool may_have_stalls(const struct search *search, const struct head *head)
{
	struct period span = place(search, head);

	return search->reading->selection.parts & SELECT_STALLS &&
	       period_overlaps(&search->reading->period,
			       span.from_ns - MIN(span.from_ns, head->stall_lead_ns), span.to_ns);
}

static unsigned wanted_parts(const struct search *search)
{
	const struct selection *selection = &search->reading->selection;
	const struct profile_type *type = selection->type;
	const unsigned times = PART_BIT(PART_RUNNING) | PART_BIT(PART_WAITING);
	unsigned parts = 0;

	if (selection->parts & SELECT_SAMPLES && (!type || type->kind == SAMPLE_WAKER))
		parts |= PART_BIT(PART_WAKERS);
	if (selection->parts & SELECT_SAMPLES && (!type || type->kind == SAMPLE_TIME))
		parts |= times;
	if (type && !(type->states & LABEL_IS_RUNNING))
		parts &= ~PART_BIT(PART_RUNNING);
	if (type && !(type->states & LABEL_IS_WAITING))
		parts &= ~PART_BIT(PART_WAITING);
	if (parts & times && selection->drops_stacks &&
	    sieve_unneeded_labels(&search->sieve) == TALLY_KEY_LABELS)
		parts = (parts & ~times) | PART_BIT(PART_TOTALS);
	if (selection->parts & SELECT_LENGTHS)
		parts |= PART_BIT(PART_LENGTHS);
	return parts | (selection->parts & SELECT_STALLS ? PART_BIT(PART_STALLS) : 0);
}

/* Windows that need only the sound start of a damaged dictionary are still read. */
static void load_names(struct search *search, unsigned parts)
{
	int streams = parts & ~PART_BIT(PART_TOTALS) ? NAMES_STREAMS : STREAM_LABELS + 1;

	if (search->sieve.names)
		return;
	for (int stream = 0; stream < streams; stream++)
		search->are_names_damaged |=
			chapter_load_names(search->database, search->chapter->id, stream,
					   &search->names) < 0;
	sieve_enter_chapter(&search->sieve, &search->names);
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
	sieve_add_stalls(&search->sieve, &search->cursor.stalls, head->range.start_unix_ns,
			 steady_ns(search, head->from_ns));
}

static void flush(struct search *search)
{
	chapter_credit_runs(&search->cursor);
	if (!search->sieve.names)
		return;
	sieve_add(&search->sieve, PART_WAITING, &search->cursor.entries[PART_WAITING]);
	sieve_flush(&search->sieve);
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

/* Returns the parts that had a sound sum. */
static unsigned read_sums(struct search *search, unsigned parts)
{
	struct chapter_cursor *cursor = &search->cursor;
	const struct chapter *chapter = search->chapter;
	uint32_t filtered = selection_filtered_labels(&search->reading->selection);
	unsigned read = 0;
	uint64_t left_out;

	for (int part = 0; part < ENTRY_PARTS; part++) {
		entry_list *entries = &cursor->entries[part];

		if (!(parts & PART_BIT(part)) ||
		    sums_read(search->database, chapter, &search->names, part,
			      sieve_unneeded_labels(&search->sieve), entries) <= 0)
			continue;
		sieve_add(&search->sieve, part, entries);
		read |= PART_BIT(part);
	}
	if (parts & PART_BIT(PART_STALLS) && search->is_long && !(filtered & ~BROAD_LABELS) &&
	    sums_read_stalls(search->database, chapter, &search->names, &cursor->stalls,
			     &left_out) > 0) {
		add_stalls(search, &chapter->head);
		profile_range(search->reading->sum.profile)->shed_stalls += left_out;
		read |= PART_BIT(PART_STALLS);
	}
	return read;
}

static int read_window(struct search *search, bool is_covered)
{
	struct chapter_cursor *cursor = &search->cursor;
	const struct head *head = &cursor->head;
	struct period span = place(search, head);
	bool is_inside = reading_wants_window(search->reading, span.from_ns, span.to_ns);
	unsigned parts = is_inside ? cursor->parts : PART_BIT(PART_STALLS) & cursor->parts;

	if (!is_inside && !may_have_stalls(search, head))
		return 0;
	load_names(search, cursor->parts);
	if (is_inside && !is_covered &&
	    !reading_continues(search->reading, head->range.start_unix_ns, head->range.duration_ns))
		flush(search);
	cursor->is_coarse = sieve_unneeded_labels(&search->sieve) == TALLY_KEY_LABELS;

	int r = chapter_take(cursor, parts);

	if (r < 0)
		return r;
	if (is_inside && !is_covered)
		cover(search, head);
	for (int part = 0; part < ENTRY_PARTS; part++)
		sieve_add(&search->sieve, part, &cursor->entries[part]);
	add_stalls(search, head);
	return 0;
}

static int read_windows(struct search *search, bool is_covered)
{
	struct chapter_cursor *cursor = &search->cursor;
	bool looks_past_end = cursor->parts & PART_BIT(PART_STALLS);
	int r = 0;

	while (r == 0 && !interrupt_is_requested() && (r = chapter_next(cursor)) > 0) {
		if (steady_ns(search, cursor->head.to_ns) > search->before_ns ||
		    (!looks_past_end &&
		     place(search, &cursor->head).from_ns >= search->reading->period.to_ns))
			return 0;
		r = read_window(search, is_covered);
	}
	return r;
}

static bool read_chapter(struct search *search, const struct chapter *chapter)
{
	bool is_inside = overlaps(search, &chapter->head);
	unsigned parts = wanted_parts(search) & (is_inside ? ~0U : PART_BIT(PART_STALLS));

	search->chapter = chapter;
	search->are_names_damaged = false;
	search->cursor =
		(struct chapter_cursor){ search->database, chapter->id, .names = &search->names };
	if (is_inside)
		load_names(search, parts);

	bool is_whole = is_inside && !search->are_names_damaged && is_whole_in_one_sum(search);

	if (is_whole)
		cover(search, &chapter->head);
	search->cursor.parts = parts & ~(is_whole ? read_sums(search, parts) : 0);

	int r = search->cursor.parts || !is_whole ? read_windows(search, is_whole) : 0;

	flush(search);

	bool is_sound = r == 0 && !search->are_names_damaged && !search->names.is_damaged;

	sieve_leave_chapter(&search->sieve);
	chapter_cursor_clear(&search->cursor);
	names_clear(&search->names);
	return is_sound;
}

/* Returns how many chapters are damaged, or -errno. */
static int read_chapters(struct search *search)
{
	chapter_list chapters = { 0 };
	int damaged = chapter_list_all(search->database, &chapters);
	const struct period *period = &search->reading->period;
	uint64_t searched_ns = 0;
	size_t searched_count = 0;

	array_foreach(chapter, &chapters)
		if (overlaps(search, &chapter->head)) {
			struct period span = place(search, &chapter->head);

			searched_count++;
			searched_ns +=
				MIN(span.to_ns, period->to_ns) - MAX(span.from_ns, period->from_ns);
		}
	if (searched_ns > MAX_THREADED_NS && !search->reading->selection.dropped_labels &&
	    !(search->reading->sum.needed_labels & TALLY_KEY_LABELS))
		search->sieve.max_entries /= UNCHOSEN_ROOM_DIVISOR;
	search->sieve.remembers_stacks = searched_count >= MIN_REMEMBERING_CHAPTERS;
	search->is_long = searched_ns > MAX_STALL_SEARCH_NS;
	array_foreach(chapter, &chapters)
		if (steady_ns(search, chapter->head.from_ns) < search->before_ns &&
		    (overlaps(search, &chapter->head) || may_have_stalls(search, &chapter->head)) &&
		    reading_has_room(search->reading) && !read_chapter(search, chapter))
			damaged = MAX(damaged, 0) + 1;
	array_free(&chapters);
	return damaged;
}

void store_read(struct store *store, struct reading *reading, uint64_t before_ns)
{
	struct search search = { .reading = reading, .before_ns = before_ns, .names = NAMES_EMPTY };

	pthread_mutex_lock(&store->lock);

	bool has_clock = store->has_clock;

	search.clock_ahead_ns = store->clock_ahead_ns;
	pthread_mutex_unlock(&store->lock);
	/* A file that could not be opened for writing has nothing from this run, and may be
	 * readable. */
	if (!has_clock && !reading->period.is_unix)
		return;
	if (!has_clock)
		search.before_ns = UINT64_MAX;

	sieve_begin(&search.sieve, reading, store_max_entries(store->options.memory_bytes));

	int r = database_open_snapshot(store->path, &search.database) ?: read_chapters(&search);

	sqlite3_close(search.database);
	sieve_end(&search.sieve);
	reading->past.damaged_count += MAX(r, r < 0);
	if (has_clock && (r > 0 || r == -EBADMSG))
		store_note_damage(store);
}
