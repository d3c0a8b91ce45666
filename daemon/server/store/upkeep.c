/* store_tidy(): summing closed chapters, ageing them, and giving their space back. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "server/store/levels.h"
#include "server/store/store_state.h"
#include "server/store/sums.h"

#define REST_NS (60 * NS_PER_S)

enum {
	SHARED_MEMORY_BYTES = 32 << 10, /* SQLite's -shm file */
	MAX_LOG_BYTES = 4 << 20,
	MIN_SUMMED_WINDOWS = 4,
};

/* How wide windows are from each age on, however much room there is. Oldest first. */
static const struct {
	uint64_t age_ns, width_ns;
} widths[] = {
	{ 24 * 3600 * NS_PER_S, 60 * NS_PER_S },
	{ 3600 * NS_PER_S, 10 * NS_PER_S },
};

/* One call of store_tidy(). Its steps return 1 if they did something, else 0 or -errno. */
struct round {
	struct store *store;
	struct upkeep *upkeep;
	sqlite3 *database;
	chapter_list chapters; /* closed ones */
	uint64_t in_memory_ns;
	int64_t chapter; /* the one that a step has read, if any */
};

void upkeep_clear(struct upkeep *upkeep)
{
	rewrite_free(upkeep->rewrite);
	array_free(&upkeep->damaged_chapters);
	*upkeep = (struct upkeep){ 0 };
}

static uint64_t max_log_bytes(const struct store *store)
{
	return MIN(store->options.max_disk_bytes / 32, MAX_LOG_BYTES);
}

static uint64_t age_ns(const struct round *round, const struct chapter *chapter)
{
	return round->store->now_ns - MIN(round->store->now_ns, chapter->head.to_ns);
}

static bool is_damaged(const struct round *round, const struct chapter *chapter)
{
	array_foreach(id, &round->upkeep->damaged_chapters)
		if (*id == chapter->id)
			return true;
	return false;
}

static int go_on_rewriting(struct round *round)
{
	if (!round->upkeep->rewrite)
		return 0;
	round->chapter = round->upkeep->chapter;

	int r = rewrite_step(round->upkeep->rewrite);

	if (r != 0)
		return r;
	rewrite_free(take_ptr(round->upkeep->rewrite));
	store_count(round->store, &round->store->stats.rewritten_chapters);
	return 1;
}

static int drop_leftovers(struct round *round)
{
	if (!round->upkeep->has_leftovers)
		return 0;

	int64_t id = database_number(round->database,
				     "SELECT coalesce(max(id), 0) FROM chapters WHERE state = 0");

	round->upkeep->has_leftovers = id != 0;
	return id > 0 ? chapter_delete(round->database, id) ?: 1 : (int)id;
}

static int shrink_file(struct round *round)
{
	int64_t free_pages = database_number(round->database, "PRAGMA freelist_count");

	if (free_pages <= 0)
		return (int)free_pages;

	auto_free char *sql = xasprintf("PRAGMA incremental_vacuum(%" PRIu64 ")",
					max_log_bytes(round->store) / RAW_PAGE_BYTES);

	return database_run(round->database, sql)
		       ?: database_number(round->database, "PRAGMA freelist_count") < free_pages;
}

static int drop_oldest(struct round *round)
{
	store_count(round->store, &round->store->stats.dropped_chapters);
	return chapter_delete(round->database, round->chapters.items->id) ?: 1;
}

/* Both clocks must agree: the store's has taken the pauses between runs from the wall clock, which
 * may have been wrong then. */
bool store_has_expired(const struct store *store, struct extent extent)
{
	uint64_t steady_age_ns = store->now_ns - MIN(store->now_ns, extent.to_ns);
	/* For a time in the future this wraps around, and leaves it to the other clock. */
	uint64_t wall_age_ns = store->now_unix_ns - extent.to_unix_ns;

	return store->now_ns >= store->keep_until_ns &&
	       MIN(steady_age_ns, wall_age_ns) > store->options.retention_ns;
}

static int expire(struct round *round)
{
	if (!round->chapters.count ||
	    !store_has_expired(round->store, head_extent(&round->chapters.items->head)))
		return 0;
	return drop_oldest(round);
}

static int salvage(struct round *round)
{
	return store_salvage_step(round->store, &round->chapters);
}

static int sum_next_part(struct round *round, struct chapter *chapter)
{
	struct upkeep *upkeep = round->upkeep;
	struct names names = NAMES_EMPTY;
	int r = 0;

	if (upkeep->chapter != chapter->id)
		upkeep->summed_parts = 0;
	round->chapter = upkeep->chapter = chapter->id;
	if (chapter->head.window_count < MIN_SUMMED_WINDOWS || upkeep->summed_parts > PART_STALLS)
		chapter->state = CHAPTER_SUMMED;
	else
		r = chapter_load_names(round->database, chapter->id, NAMES_STREAMS, &names)
			    ?: sums_write(round->database, chapter, &names, upkeep->summed_parts++,
					  store_max_entries(round->store->options.memory_bytes));
	names_clear(&names);
	return r ?: chapter_save(round->database, chapter) ?: 1;
}

static int sum(struct round *round)
{
	array_foreach(chapter, &round->chapters)
		if (chapter->state == CHAPTER_UNSUMMED && !is_damaged(round, chapter))
			return sum_next_part(round, chapter);
	return 0;
}

/* Returns the width that its age asks of @chapter, or 0 if its windows are about that wide. */
static uint64_t due_width_ns(const struct round *round, const struct chapter *chapter)
{
	const struct head *head = &chapter->head;

	for (size_t i = 0; i < COUNT_OF(widths); i++) {
		uint64_t most_windows = 1 + head->range.duration_ns / widths[i].width_ns * 5 / 4;

		if (age_ns(round, chapter) >= widths[i].age_ns)
			return head->window_count > most_windows ? widths[i].width_ns : 0;
	}
	return 0;
}

static int begin_rewriting(struct round *round, const struct chapter *chapter, unsigned level)
{
	round->chapter = round->upkeep->chapter = chapter->id;
	round->upkeep->summed_parts = 0;

	int r = rewrite_new(round->database, chapter, level, due_width_ns(round, chapter),
			    &round->upkeep->rewrite);

	return r ?: 1;
}

static bool can_shed(const struct round *round, const struct chapter *chapter)
{
	uint64_t next = chapter->head.level + 1;

	return next < LEVEL_COUNT && !is_damaged(round, chapter) &&
	       (!levels[next].width_s || chapter->head.to_ns <= round->in_memory_ns);
}

/* The rest of the limit is for the log, and for the copy of a chapter that is being rewritten. */
static int make_room(struct round *round)
{
	int64_t pages = database_number(round->database, "PRAGMA page_count");
	uint64_t room_bytes =
		round->store->options.max_disk_bytes / 8 * 7 - 3 * SHARED_MEMORY_BYTES;
	const struct chapter *chosen = NULL;
	double most = -1;

	if (pages < 0 || (uint64_t)pages * RAW_PAGE_BYTES <= room_bytes || !round->chapters.count)
		return (int)MIN(pages, 0);
	array_foreach(chapter, &round->chapters) {
		if (!can_shed(round, chapter))
			continue;

		double priority =
			level_priority(chapter->head.level,
				       age_ns(round, chapter) + chapter->head.range.duration_ns);

		if (priority > most) {
			most = priority;
			chosen = chapter;
		}
	}
	return chosen ? begin_rewriting(round, chosen, (unsigned)chosen->head.level + 1)
		      : drop_oldest(round);
}

static int widen(struct round *round)
{
	array_foreach(chapter, &round->chapters)
		if (due_width_ns(round, chapter) && chapter->head.level < LEVEL_COUNT &&
		    !is_damaged(round, chapter))
			return begin_rewriting(round, chapter, (unsigned)chapter->head.level);
	return 0;
}

static void report(struct round *round)
{
	chapter_list all = { 0 };

	array_foreach(chapter, &round->chapters)
		array_push(&all, *chapter);
	store_add_raw_chapters(round->store, &all);
	store_report(round->store, &all);
	array_free(&all);
}

static int list_chapters(struct round *round)
{
	chapter_list *chapters = &round->chapters;
	int r = chapter_list_all(round->database, chapters);

	if (r < 0)
		return r;
	report(round);
	if (chapters->count &&
	    chapters->items[chapters->count - 1].id == round->store->open.chapter.id)
		chapters->count--;
	return 0;
}

/* The most urgent first. */
static int (*const steps[])(struct round *round) = {
	go_on_rewriting, drop_leftovers, shrink_file, list_chapters, expire,
	make_room,       salvage,        sum,         widen,
};

/* Tidying fills the log, so it waits while a reader keeps the log from being emptied. Returns 1 if
 * it has to, else 0 or -EBADMSG. */
static int empty_log(struct store *store)
{
	bool is_long = database_file_bytes(store->path, "-wal") > max_log_bytes(store);

	if (!is_long && !store->wants_checkpoint)
		return 0;

	int r = database_checkpoint(store->database);

	store->wants_checkpoint = r < 0;
	return r == -EBADMSG ? r : is_long && r < 0;
}

/* Returns whether there was damage. */
static bool replace_if_damaged(struct store *store, int64_t chapter)
{
	if (!store_inspect(store, chapter))
		return false;
	store_note_outcome(store, store_replace_database(store));
	return true;
}

/* Returns whether to go on at once. */
static bool recover(struct store *store, int error, int64_t chapter)
{
	struct upkeep *upkeep = &store->upkeep;

	rewrite_free(take_ptr(upkeep->rewrite));
	upkeep->has_leftovers = true;
	upkeep->summed_parts = 0;
	store_restart_salvage(store);
	if (error == -EBADMSG && replace_if_damaged(store, chapter))
		return true;
	if (error == -EBADMSG && chapter) {
		store_count(store, &store->stats.damage_count);
		array_push(&upkeep->damaged_chapters, chapter);
		return true;
	}
	if (error == -EIO)
		store_note_io_error(store, &store->tidying_fails_since_ns);
	upkeep->rest_until_ns = store->now_ns + REST_NS;
	return false;
}

static void follow_up_suspicion(struct store *store)
{
	pthread_mutex_lock(&store->lock);

	bool is_suspect = store->is_suspect;
	int64_t chapter = store->suspect_chapter;

	pthread_mutex_unlock(&store->lock);
	if (!is_suspect)
		return;
	if (store_ensure_open(store) == 0)
		replace_if_damaged(store, chapter);
	pthread_mutex_lock(&store->lock);
	store->is_suspect = false;
	pthread_cond_broadcast(&store->is_inspected);
	pthread_mutex_unlock(&store->lock);
}

static int take_step(struct round *round)
{
	int r = database_run(round->database, "BEGIN IMMEDIATE");

	for (size_t i = 0; r == 0 && i < COUNT_OF(steps); i++)
		r = steps[i](round);
	array_free(&round->chapters);
	return database_end(round->database, r);
}

bool store_tidy(struct store *store, uint64_t in_memory_ns)
{
	follow_up_suspicion(store);
	store_notice_deletions(store);
	if (!store->database)
		return false;

	struct round round = { store, &store->upkeep, store->database,
			       .in_memory_ns = in_memory_ns + store->clock_ahead_ns };
	int r = empty_log(store);

	if (r > 0 || store->now_ns < store->upkeep.rest_until_ns)
		return false;
	if (r == 0)
		r = take_step(&round);
	/* What was freed has left the file only once the log has. */
	if (r == 0 && store->upkeep.has_worked)
		store->wants_checkpoint = true;
	store->upkeep.has_worked = r > 0;
	if (r < 0)
		return recover(store, r, round.chapter);
	if (r == 0) {
		store->tidying_fails_since_ns = 0;
		empty_log(store);
		store_tidy_set_aside(store);
	}
	store_report(store, NULL);
	return r;
}
