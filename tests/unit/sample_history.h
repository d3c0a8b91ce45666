/* Windows of a made-up machine, and a store that is fed them with made-up clocks. */
#pragma once

#include "sample_profiles.h"
#include "server/history/reading.h"
#include "server/store/store.h"

#define RIG_START_UNIX_NS (UINT64_C(1700000000) * NS_PER_S)
#define HOUR_NS (3600 * NS_PER_S)

struct rig {
	char directory[32];
	struct store_options options;
	struct store *store;
	uint64_t steady_ns, unix_ns;
	uint64_t slot;
};

extern struct rig rig;

/* For cmocka. The store is not open yet. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

/* Opens the store as a new process would, whose steady clock starts afresh. */
void rig_restart(void);
void rig_close(void);
/* Closes the store, and deletes all its files. */
void rig_empty_directory(void);

/* Returns a window that depends only on its arguments. It has samples and frames of every kind,
 * stalls, and threads that sleep on from one window to the next. */
struct profile *rig_window(uint64_t start_unix_ns, uint64_t duration_ns, unsigned busyness);
/* Stores @window, frees it and moves the clocks on. Returns what the store did. */
int rig_store(struct profile *window);
/* Stores @count windows and tidies after each. Adds them to @truth unless it is NULL. */
void rig_run(size_t count, uint64_t duration_ns, unsigned busyness, struct profile *truth);
void rig_tidy(void);

struct profile *rig_read_period(struct period period, const struct selection *selection);
/* Reads everything by the wall clock. @selection may be NULL. */
struct profile *rig_read(const struct selection *selection);
struct store_stats rig_stats(void);

/* A file's name is history.db and then @suffix. */
char *rig_path(const char *suffix);
struct buffer rig_read_file(const char *suffix);
/* A new history.db also removes SQLite's files beside it. */
void rig_write_file(const char *suffix, const struct buffer *bytes);
void assert_file_is(const char *suffix, const struct buffer *expected);
/* Of history.db and SQLite's files. */
uint64_t rig_disk_bytes(void);
/* Returns the number that @sql selects from history.db. */
int64_t rig_run_sql(const char *sql);

/* Returns every figure, name and label of the samples and stalls, as sorted lines. */
char *sample_dump(const struct profile *profile);
/* The same for what @selection chooses. Fails at the first line that differs. */
void assert_same_selection(const struct profile *expected, const struct selection *selection,
			   const struct profile *actual);
