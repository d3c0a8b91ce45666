/* A chapter: up to an hour of windows that follow each other without a gap, their dictionary, and
 * sums over them all. Functions return 0 or -errno, as database.h says. */
#pragma once

#include "server/store/database.h"
#include "server/store/draft.h"
#include "server/store/runs.h"

/* Part of the format. */
enum chapter_state {
	CHAPTER_HIDDEN, /* being made from another one */
	CHAPTER_UNSUMMED,
	CHAPTER_SUMMED,
};

struct chapter {
	int64_t id;
	enum chapter_state state;
	struct head head;

	/* Only for one of raw_database.h. */
	sqlite3 *raw_connection;
	bool may_lack_start; /* its head is lost, and so may be its first windows */
};

typedef ARRAY(struct chapter) chapter_list;

/* Lists the chapters that are not hidden, oldest first. After damage, the list has the sound ones.
 */
int chapter_list_all(sqlite3 *database, chapter_list *chapters);
void chapter_list_sort(chapter_list *chapters);
/* Whether any of @chapters shares some time with @head. */
bool chapter_list_overlaps(const chapter_list *chapters, const struct head *head);
/* Adds @chapter if it has no ID yet, or else updates its row. */
int chapter_save(sqlite3 *database, struct chapter *chapter);
int chapter_delete(sqlite3 *database, int64_t id);
/* Loads the first @stream_count streams of the dictionary. After damage, @names has as much as is
 * sound, which is enough for some windows. */
int chapter_load_names(sqlite3 *database, int64_t id, int stream_count, struct names *names);

/* Starts as CHAPTER_WRITER(). After a failure it can only be cleared. */
struct chapter_writer {
	struct chapter chapter;
	struct names names;
	struct runs runs;
	int64_t last_window;
};

#define CHAPTER_WRITER(chapter_state)                                                              \
	((struct chapter_writer){ .chapter.state = (chapter_state), .names = NAMES_EMPTY })

/* Stores @draft as the next window, and empties it. Call these two in a transaction. */
int chapter_write_window(struct chapter_writer *writer, sqlite3 *database, struct draft *draft);
/* Stores what is new in the dictionary, and the chapter's head. */
int chapter_write_names(struct chapter_writer *writer, sqlite3 *database);
void chapter_writer_clear(struct chapter_writer *writer);

/* Reads windows in order. Starts as chapter_cursor_over(). */
struct chapter_cursor {
	sqlite3 *database;
	int64_t chapter;
	unsigned parts;       /* PART_BIT()s */
	unsigned spare_parts; /* more that can be taken */
	/* Says which IDs exist. It must be loaded by the time that a window is taken. */
	const struct names *names;

	bool is_coarse; /* see struct bounds; it may change between windows */
	/* Whether to pass over windows that are missing or have a damaged head, instead of failing.
	 */
	bool skips_damage;
	struct extent skipped; /* by the latest chapter_next() */
	bool has_lost_runs;    /* since then, PART_WAITING lacks some threads that sleep on */

	struct extent left; /* of the chapter, after the current window */
	int64_t window;
	struct statement statement;
	struct runs runs;
	entry_list changes, credits;

	/* The current window, and once it is taken its parts. */
	struct head head;
	entry_list entries[ENTRY_PARTS];
	stall_list stalls;
};

struct chapter_cursor chapter_cursor_over(sqlite3 *database, const struct chapter *chapter,
					  unsigned parts, const struct names *names);
/* Moves to the next window and reads its head. Returns 1, or 0 at the end. */
int chapter_next(struct chapter_cursor *cursor);
/* Reads those @parts of the current window. The time of runs comes later: with the window in which
 * they end, or from chapter_credit_runs(). */
int chapter_take(struct chapter_cursor *cursor, unsigned parts);
/* A window stores only how its sleepers differ from those of the window before, so behind a lost
 * one some are unknown. Its totals still have their time by labels. This takes @running and
 * @waiting off the PART_TOTALS that was taken, and leaves that time there. Returns -EBADMSG if they
 * are more than the totals. */
int chapter_find_unknown_sleepers(struct chapter_cursor *cursor, struct names *names,
				  const entry_list *running, const entry_list *waiting);
/* Like chapter_take(), for a window behind a lost one. PART_WAITING gets the time of its runs at
 * once, so call chapter_credit_runs() first. PART_TOTALS gets that of the unknown sleepers. */
int chapter_take_behind_loss(struct chapter_cursor *cursor, struct names *names, unsigned parts);
/* Replaces the entries of PART_WAITING by the time of the runs that go on. */
void chapter_credit_runs(struct chapter_cursor *cursor);
/* Lets go of the database, so that it can be written. The cursor goes on from the same place. */
void chapter_pause(struct chapter_cursor *cursor);
void chapter_cursor_clear(struct chapter_cursor *cursor);

/* Changes a key from one dictionary to another. */
typedef void chapter_map_fn(void *context, struct entry_key *key);

/* Adds the next windows to @draft until they last about @width_ns. The keys of their samples go
 * through @map unless it is NULL. Returns how many there were. */
int chapter_gather(struct chapter_cursor *cursor, uint64_t width_ns, chapter_map_fn *map,
		   void *context, struct draft *draft);

static inline struct bounds chapter_bounds(const struct names *names, enum part part)
{
	return (struct bounds){ names_count(names,
					    part == PART_TOTALS ? NAMES_LABELS : NAMES_SITES),
				.thread = names_count(names, NAMES_THREADS) };
}

static inline struct units chapter_units(const struct head *head)
{
	return (struct units){ head->range.period_ns, head->range.duration_ns };
}
