/* The store when it is killed, damaged, short of room, misdated or of another release. */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/merge.h"
#include "sample_history.h"
#include "server/store/database.h"
#include "unit.h"

#define WINDOW_NS (10 * NS_PER_S)
#define FIXTURE "tests/unit/samples/history-1.db"

/* Windows of a second get joined, and the small disk keeps chapters being summed and rewritten. */
static void store_until_killed(volatile uint64_t *stored_unix_ns, int progress_fd)
{
	rig_restart();
	while (rig_store(rig_window(rig.unix_ns, NS_PER_S, 100)) == 0) {
		*stored_unix_ns = rig.unix_ns;
		if (write(progress_fd, "", 1) != 1)
			break;
		rig_tidy();
	}
	_exit(EXIT_FAILURE);
}

static void kill_at_random(volatile uint64_t *stored_unix_ns)
{
	int progress[2], status;

	assert_int_equal(pipe(progress), 0);

	pid_t child = fork();

	if (child == 0)
		store_until_killed(stored_unix_ns, progress[1]);
	close(progress[1]);
	/* After up to ten windows, or else while it opens the file. */
	for (uint64_t left = random_below(11); left; left--)
		assert_int_equal(read(progress[0], &status, 1), 1);
	usleep(random_below(10000));
	kill(child, SIGKILL);
	waitpid(child, &status, 0);
	close(progress[0]);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void fifty_kills_lose_no_window_that_was_stored(void **state)
{
	struct selection totals = { .parts = SELECT_SAMPLES | SELECT_LENGTHS,
				    .dropped_labels = LABEL_ALL_BITS & ~LABEL_BIT(LABEL_STATE),
				    .drops_stacks = true };
	uint64_t *stored_unix_ns = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	scoped(profile) *truth = profile_new();

	(void)state;
	rig.options.max_disk_bytes = 1 << 20;
	for (int kills = 0; kills < 50; kills++) {
		*stored_unix_ns = rig.unix_ns;
		kill_at_random(stored_unix_ns);

		uint64_t known_ns = rig.unix_ns;

		rig_restart();

		scoped(profile) *read = rig_read(&totals);

		rig.unix_ns = RIG_START_UNIX_NS + profile_get_range(read)->duration_ns;
		assert_in_range(rig.unix_ns, *stored_unix_ns, *stored_unix_ns + NS_PER_S);
		for (; known_ns < rig.unix_ns; known_ns += NS_PER_S) {
			scoped(profile) *window = rig_window(known_ns, NS_PER_S, 100);

			profile_merge(truth, window, &totals);
		}
		assert_same_selection(truth, NULL, read);
		assert_false(rig_stats().is_failing || rig_stats().damage_count);
		rig_close();
	}
	rig_restart();

	scoped(profile) *all = rig_read(NULL);

	assert_true(profile_get_range(all)->past.has_aged_frames);
	munmap(stored_unix_ns, sizeof(uint64_t));
}

static void a_disk_that_takes_no_more_is_reported_and_used_again_later(void **state)
{
	scoped(profile) *truth = profile_new();
	struct rlimit usual;

	(void)state;
	rig_restart();
	rig_run(5, WINDOW_NS, 50, truth);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 8192, usual.rlim_max });

	int r = rig_store(rig_window(rig.unix_ns, WINDOW_NS, 50));

	rig_tidy();
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_true(r < 0 && rig_stats().is_failing);
	rig_run(5, WINDOW_NS, 50, truth);
	assert_false(rig_stats().is_failing);

	scoped(profile) *read = rig_read(NULL);
	const struct profile_past *past = &profile_get_range(read)->past;

	assert_same_selection(truth, NULL, read);
	assert_int_equal(past->gap_count, 1);
	assert_int_equal(past->gaps->from_unix_ns, RIG_START_UNIX_NS + 5 * WINDOW_NS);
	assert_int_equal(past->gaps->to_unix_ns, RIG_START_UNIX_NS + 6 * WINDOW_NS);
}

/* SQLite checks neither the contents of a row nor whether one has gone missing. */
static void a_changed_byte_in_any_piece_is_noticed_or_harmless(void **state)
{
	static const char *const pieces[][2] = {
		{ "chapters", "head" },  { "names", "data" },      { "sums", "data" },
		{ "windows", "head" },   { "windows", "runs" },    { "windows", "running" },
		{ "windows", "stalls" }, { "windows", "waiting" }, { "windows", "lengths" },
	};
	scoped(profile) *truth = profile_new();
	auto_free char *path = rig_path("");
	int noticed = 0;

	(void)state;
	rig_restart();
	rig_run(8, WINDOW_NS, 10, truth);
	rig_restart();
	rig_run(2, WINDOW_NS, 10, truth);
	rig_close();

	auto_buffer sound = rig_read_file("");

	for (size_t round = 0; round < 4 * COUNT_OF(pieces); round++) {
		const char *table = pieces[round / 4][0], *column = pieces[round / 4][1];
		auto_free char *sql =
			xasprintf("SELECT max(id) FROM %s WHERE length(%s)", table, column);
		sqlite3 *database;
		sqlite3_blob *blob;
		uint8_t byte;

		rig_empty_directory();
		rig_write_file("", &sound);
		assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
		assert_int_equal(sqlite3_blob_open(database, "main", table, column,
						   database_number(database, sql), 1, &blob),
				 SQLITE_OK);

		int offset = (int)random_below(sqlite3_blob_bytes(blob));

		sqlite3_blob_read(blob, &byte, 1, offset);
		byte ^= 1 + random_below(255);
		sqlite3_blob_write(blob, &byte, 1, offset);
		sqlite3_blob_close(blob);
		sqlite3_close(database);
		rig_restart();
		rig_tidy();

		scoped(profile) *read = rig_read(NULL);

		/* A chapter's head is mended, and so noticed before it is read. */
		noticed += strcmp(table, "chapters")
				   ? profile_get_range(read)->past.damaged_count != 0
				   : rig_stats().damage_count != 0;
		if (!profile_get_range(read)->past.damaged_count)
			assert_same_selection(truth, NULL, read);
		assert_true(profile_get_range(read)->duration_ns >= 8 * WINDOW_NS);
		rig_close();
	}
	assert_true(noticed >= 24);
}

static void a_chapter_with_a_damaged_head_is_mended_and_expires(void **state)
{
	scoped(profile) *truth = profile_new();

	(void)state;
	rig.options.retention_ns = HOUR_NS;
	for (int chapter = 0; chapter < 3; chapter++) {
		rig_restart();
		rig_run(5, WINDOW_NS, 4, chapter ? truth : NULL);
	}
	/* Of the first chapter, nothing is left that has a date. */
	assert_int_equal(
		rig_run_sql("UPDATE windows SET head = x'00' WHERE chapter = 1 RETURNING chapter"),
		1);
	for (int is_restarted = 0; is_restarted < 2; is_restarted++) {
		assert_true(rig_run_sql("UPDATE chapters SET head = x'00' RETURNING id") > 0);
		if (is_restarted)
			rig_restart();
		rig_tidy();

		scoped(profile) *read = rig_read(NULL);

		assert_same_selection(truth, NULL, read);
		assert_true(rig_stats().damage_count);
		assert_int_equal(rig_run_sql("SELECT count(*) FROM chapters"), 2);
	}
	rig.unix_ns += 2 * HOUR_NS;
	rig_restart();
	rig_tidy();
	assert_int_equal(
		rig_run_sql("SELECT count(*) FROM (SELECT id FROM chapters UNION SELECT id FROM"
			    " names UNION SELECT id FROM windows UNION SELECT id FROM sums)"),
		0);
}

static void a_clock_set_back_an_hour_loses_nothing(void **state)
{
	scoped(profile) *truth = profile_new();

	(void)state;
	rig.options.retention_ns = HOUR_NS / 2;
	rig_restart();
	for (int round = 0; round < 3; round++) {
		scoped(profile) *latest = profile_new();

		rig_run(6, WINDOW_NS, 10, latest);
		profile_merge(truth, latest, &(struct selection){ 0 });

		scoped(profile) *all = rig_read(NULL);
		scoped(profile) *last_minute = rig_read_period(
			(struct period){ rig.steady_ns - 6 * WINDOW_NS, rig.steady_ns, false },
			NULL);

		assert_same_selection(truth, NULL, all);
		assert_same_selection(latest, NULL, last_minute);
		assert_int_equal(profile_get_range(all)->past.repeated_ns > 0, round > 0);
		/* Once while it runs, and once while it does not. */
		rig.unix_ns -= HOUR_NS;
		if (round)
			rig_restart();
	}
}

static void a_wrong_date_at_a_start_expires_nothing(void **state)
{
	const uint64_t years_ns = HOUR_NS * 24 * 1000;
	scoped(profile) *truth = profile_new();

	(void)state;
	rig.options.retention_ns = 24 * HOUR_NS;
	rig_restart();
	rig_run(3, WINDOW_NS, 10, truth);
	rig.unix_ns += years_ns;
	rig_restart();
	rig_run(3, WINDOW_NS, 10, truth);
	rig.unix_ns -= years_ns;
	rig_run(3, HOUR_NS, 10, truth);
	assert_int_equal(rig_stats().dropped_chapters, 0);

	/* This time the date is right. */
	rig.unix_ns += 2 * years_ns;
	rig_restart();
	rig_run(2, HOUR_NS, 10, NULL);
	assert_true(rig_stats().oldest_unix_ns > RIG_START_UNIX_NS + 2 * years_ns);
}

static void a_file_that_is_removed_or_restored_is_opened_anew(void **state)
{
	auto_free char *path = rig_path("");

	(void)state;
	rig_restart();
	rig_run(3, WINDOW_NS, 10, NULL);
	rig_tidy();

	auto_buffer backup = rig_read_file("");

	for (int is_restored = 0; is_restored < 2; is_restored++) {
		scoped(profile) *truth = profile_new();

		rig_run(3, WINDOW_NS, 10, NULL);
		unlink(path);
		if (is_restored)
			rig_write_file("", &backup);
		rig_run(3, WINDOW_NS, 10, truth);

		scoped(profile) *latest = rig_read_period(
			(struct period){ rig.steady_ns - 3 * WINDOW_NS, rig.steady_ns, false },
			NULL);

		assert_same_selection(truth, NULL, latest);
		assert_int_equal(rig_stats().oldest_unix_ns == RIG_START_UNIX_NS, is_restored);
		assert_int_equal(rig_stats().damage_count, 0);
	}
}

static void a_newer_format_is_refused_untouched(void **state)
{
	struct store *store = NULL;

	(void)state;
	rig_restart();
	rig_run(1, WINDOW_NS, 10, NULL);
	rig_close();

	auto_buffer newer = rig_read_file("");

	newer.data[63] = DATABASE_FORMAT + 1;
	rig_write_file("", &newer);
	assert_int_equal(store_new(&rig.options, &store), -EPROTO);
	assert_file_is("", &newer);
	assert_int_equal(rig_disk_bytes(), newer.size);
}

static void a_directory_has_one_store_and_private_files(void **state)
{
	struct store *second = NULL;
	struct stat status;

	(void)state;
	umask(0);
	rig_restart();
	rig_run(1, WINDOW_NS, 10, NULL);
	assert_int_equal(store_new(&rig.options, &second), -EBUSY);
	for (const char *const *suffix = (const char *[]){ "", "-wal", "-shm", NULL }; *suffix;
	     suffix++) {
		auto_free char *path = rig_path(*suffix);

		assert_int_equal(stat(path, &status), 0);
		assert_int_equal(status.st_mode & 0777, 0600);
	}
}

/* A day-old chapter in minutes, one with sums, and one that was still open. */
static void play_fixture(bool stores, struct profile *truth)
{
	static const struct {
		uint64_t hour, windows;
	} chapters[] = { { 0, 12 }, { 25, 24 }, { 26, 3 } };

	for (size_t i = 0; i < COUNT_OF(chapters); i++) {
		rig.unix_ns = RIG_START_UNIX_NS + chapters[i].hour * HOUR_NS;
		if (stores)
			rig_restart();
		for (uint64_t n = 0; n < chapters[i].windows; n++) {
			scoped(profile) *window = rig_window(rig.unix_ns, WINDOW_NS, 8);

			profile_merge(truth, window, &(struct selection){ 0 });
			if (stores)
				rig_run(1, WINDOW_NS, 8, NULL);
			else
				rig.unix_ns += WINDOW_NS;
		}
	}
	rig_close();
}

/* A new format gets a fixture of its own, from a run with DWELL_NEW_FIXTURE set to its path. */
static void the_fixture_of_format_1_opens_whole(void **state)
{
	struct selection totals = { profile_type_find("wall"), .drops_stacks = true,
				    .dropped_labels = LABEL_ALL_BITS & ~LABEL_BIT(LABEL_COMM) };
	const char *new_path = getenv("DWELL_NEW_FIXTURE");
	scoped(profile) *truth = profile_new();
	auto_buffer bytes = { 0 };

	(void)state;
	play_fixture(new_path, truth);
	if (new_path) {
		auto_buffer made = rig_read_file("");

		assert_true(g_file_set_contents(new_path, made.data, (gssize)made.size, NULL));
	}
	assert_int_equal(buffer_read_file(&bytes, FIXTURE, SIZE_MAX), 0);
	rig_write_file("", &bytes);
	rig_restart();
	rig_run(1, WINDOW_NS, 8, truth);

	scoped(profile) *all = rig_read(NULL);
	scoped(profile) *timeline = rig_read(&totals);

	assert_same_selection(truth, NULL, all);
	assert_same_selection(truth, &totals, timeline);
	assert_int_equal(profile_get_range(all)->past.gap_count, 2);
	assert_int_equal(profile_get_range(all)->past.widest_window_ns, 60 * NS_PER_S);
	assert_int_equal(rig_stats().damage_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(fifty_kills_lose_no_window_that_was_stored),
		RIG_TEST(a_disk_that_takes_no_more_is_reported_and_used_again_later),
		RIG_TEST(a_changed_byte_in_any_piece_is_noticed_or_harmless),
		RIG_TEST(a_chapter_with_a_damaged_head_is_mended_and_expires),
		RIG_TEST(a_clock_set_back_an_hour_loses_nothing),
		RIG_TEST(a_wrong_date_at_a_start_expires_nothing),
		RIG_TEST(a_file_that_is_removed_or_restored_is_opened_anew),
		RIG_TEST(a_newer_format_is_refused_untouched),
		RIG_TEST(a_directory_has_one_store_and_private_files),
		RIG_TEST(the_fixture_of_format_1_opens_whole),
	};

	return cmocka_run_group_tests_name("store_trouble", tests, NULL, NULL);
}
