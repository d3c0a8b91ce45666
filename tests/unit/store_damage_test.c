/* The store when pages of its files are damaged, or cannot be read. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/merge.h"
#include "sample_history.h"
#include "server/render/coverage.h"
#include "server/store/database.h"

#define WINDOW_NS (10 * NS_PER_S)

enum {
	CHAPTERS = 3,
	CHAPTER_WINDOWS = 6,
	WINDOWS = CHAPTERS * CHAPTER_WINDOWS,
	ALL_WINDOWS = (1 << WINDOWS) - 1,
};

/* The history that gets damaged, as a clean stop left it. */
static struct {
	struct profile *windows[WINDOWS];
	struct buffer file;
	uint64_t end_unix_ns;
} sound;

static struct selection cpu;

/* Reading this block fails, for SQLite and for dwell. */
static struct {
	ino_t inode;
	off_t offset;
} bad_block;

ssize_t pread64(int fd, void *buf, size_t nbytes, off_t offset)
{
	struct stat status;

	if (!bad_block.inode || offset != bad_block.offset || fstat(fd, &status) < 0 ||
	    status.st_ino != bad_block.inode)
		return syscall(SYS_pread64, fd, buf, nbytes, offset);
	errno = EIO;
	return -1;
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
	return pread64(fd, buf, nbytes, offset);
}

/* Each has one bit of the weight of "mark", so a reply shows which windows it has. Every third is
 * too large for a page. */
static struct profile *make_window(int number, uint64_t start_unix_ns)
{
	struct profile *window = rig_window(start_unix_ns, WINDOW_NS, 20);

	sample_add(window, "mark", "state=running comm=mark", 1 << number);
	for (int i = 0; number % 3 == 1 && i < 150; i++) {
		auto_free char *stack = xasprintf("main f%" PRIx64, random_below(UINT64_MAX));

		for (int pid = 1; pid <= 4; pid++) {
			auto_free char *labels = xasprintf("state=running pid=%d", pid);

			sample_add(window, stack, labels, (int64_t)random_below(UINT64_C(1) << 48));
		}
	}
	return window;
}

static void store_copy(const struct profile *window)
{
	struct profile *copy = profile_new();

	profile_merge(copy, window, &(struct selection){ 0 });
	assert_int_equal(rig_store(copy), 0);
}

static int make_history(void **state)
{
	if (rig_set_up(state))
		return -1;
	cpu.type = profile_type_find("cpu");
	for (int i = 0; i < WINDOWS; i++) {
		if (i % CHAPTER_WINDOWS == 0) {
			rig.unix_ns += i ? 60 * NS_PER_S : 0;
			rig_restart();
		}
		sound.windows[i] = make_window(i, rig.unix_ns);
		store_copy(sound.windows[i]);
		rig_tidy();
	}
	rig_close();
	sound.file = rig_read_file("");
	sound.end_unix_ns = rig.unix_ns;
	return rig_tear_down(state);
}

static int free_history(void **state)
{
	(void)state;
	for (int i = 0; i < WINDOWS; i++)
		profile_free(sound.windows[i]);
	buffer_clear(&sound.file);
	return 0;
}

static void restore_history(void)
{
	rig_empty_directory();
	rig_write_file("", &sound.file);
	rig.unix_ns = sound.end_unix_ns + 60 * NS_PER_S;
	bad_block.inode = 0;
}

static struct profile *read_old(const struct selection *selection)
{
	return rig_read_period((struct period){ 0, sound.end_unix_ns, true }, selection);
}

static bool has_partial_loss(const struct profile *profile)
{
	const struct profile_past *past = &profile_get_range(profile)->past;

	for (size_t i = 0; i < past->loss_count; i++)
		if (i == PROFILE_LISTED_LOSSES || past->losses[i].is_partial)
			return true;
	return false;
}

static void assert_losses_are_true(const struct profile *read, int64_t present)
{
	const struct profile_past *past = &profile_get_range(read)->past;

	for (size_t i = 0; i < past->loss_count && i < PROFILE_LISTED_LOSSES; i++)
		for (int n = 0; n < WINDOWS; n++) {
			const struct profile_loss *loss = &past->losses[i];
			uint64_t start_ns = profile_get_range(sound.windows[n])->start_unix_ns;

			if (loss->from_unix_ns <= start_ns && start_ns < loss->to_unix_ns)
				assert_int_equal(present >> n & 1, loss->is_partial);
		}
}

/* The reply must be the exact sum of some windows. Returns those, a bit for each. */
static int64_t assert_exact(const struct profile *read, const struct selection *selection)
{
	int64_t present = sample_weight(read, LABEL_COMM, "mark");
	scoped(profile) *truth = profile_new();

	for (int i = 0; i < WINDOWS; i++)
		if (present >> i & 1)
			profile_merge(truth, sound.windows[i], &(struct selection){ 0 });
	assert_same_selection(truth, selection, read);
	assert_losses_are_true(read, present);
	return present;
}

/* Returns the windows that can be read, after checking their figures. */
static int64_t check_old_history(void)
{
	scoped(profile) *all = read_old(NULL);

	if (!has_partial_loss(all))
		return assert_exact(all, NULL);

	struct selection totals = { profile_type_find("wall"), .drops_stacks = true,
				    .dropped_labels =
					    LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_THREAD) };
	scoped(profile) *running = read_old(&cpu);
	scoped(profile) *times = read_old(&totals);

	assert_int_equal(assert_exact(running, &cpu), assert_exact(times, &totals));
	return sample_weight(running, LABEL_COMM, "mark");
}

static size_t count_set_aside(void)
{
	auto_free char *pattern = rig_path(".damaged-*[0-9]");
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);

	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

static void assert_set_aside(uint64_t unix_ns, const char *suffix, const struct buffer *expected)
{
	auto_free char *name = xasprintf(".damaged-%" PRIu64 "%s", unix_ns / NS_PER_S, suffix);

	assert_file_is(name, expected);
}

/* Stores two windows, which must then be the last twenty seconds. */
static void assert_storing_goes_on(void)
{
	scoped(profile) *truth = profile_new();

	rig_run(2, WINDOW_NS, 4, truth);

	scoped(profile) *latest = rig_read_period(
		(struct period){ rig.steady_ns - 2 * WINDOW_NS, rig.steady_ns, false }, NULL);

	assert_same_selection(truth, NULL, latest);
	assert_false(rig_stats().is_failing);
}

/* Writes into the file as it is, even if the store has it open. */
static void overwrite(const char *suffix, size_t offset, const void *bytes, size_t size)
{
	auto_free char *path = rig_path(suffix);
	auto_close int fd = open(path, O_WRONLY);

	assert_int_equal(pwrite(fd, bytes, size, (off_t)offset), size);
}

static void zero_page(size_t number)
{
	overwrite("", (number - 1) * RAW_PAGE_BYTES, (char[RAW_PAGE_BYTES]){ 0 }, RAW_PAGE_BYTES);
}

static void garble(const char *suffix, size_t offset, size_t size)
{
	uint8_t bytes[RAW_PAGE_BYTES];

	for (size_t i = 0; i < size; i++)
		bytes[i] = random_below(256);
	overwrite(suffix, offset, bytes, size);
}

static int64_t ask_about_page(const char *what, size_t number)
{
	auto_free char *sql = xasprintf(
		"SELECT coalesce((SELECT %s FROM dbstat WHERE pageno = %zu), 0)", what, number);

	return rig_run_sql(sql);
}

static size_t find_page(const char *table, const char *type)
{
	auto_free char *sql =
		xasprintf("SELECT min(pageno) FROM dbstat WHERE name = '%s' AND pagetype = '%s'",
			  table, type);
	int64_t number = rig_run_sql(sql);

	assert_true(number > 0);
	return number;
}

static void a_zeroed_page_costs_only_what_it_held(void **state)
{
	(void)state;
	for (size_t page = 1; page <= sound.file.size / RAW_PAGE_BYTES; page++) {
		restore_history();

		/* A window depends on the names before it. */
		int64_t most_lost = ask_about_page(
			"CASE WHEN pagetype = 'internal' THEN 0 WHEN name = 'windows' THEN max(ncell, 1)"
			" WHEN name = 'names' AND pagetype = 'leaf' THEN 12 WHEN name = 'names' THEN 5 END",
			page);
		uint64_t found_unix_ns = rig.unix_ns;

		zero_page(page);

		auto_buffer damaged = rig_read_file("");

		rig_restart();
		assert_storing_goes_on();
		rig_restart();

		scoped(profile) *read = read_old(&cpu);
		int lost = WINDOWS - __builtin_popcountll(check_old_history());
		const struct profile_past *past = &profile_get_range(read)->past;
		uint64_t named_ns = 0;

		assert_in_range(lost, 0, most_lost);
		for (size_t i = 0; i < past->loss_count; i++)
			named_ns += past->losses[i].to_unix_ns - past->losses[i].from_unix_ns;
		assert_int_equal(named_ns, lost * WINDOW_NS);
		assert_set_aside(found_unix_ns, "", &damaged);
	}
}

/* Pages have their structure at the start, and the heads of rows anywhere else. */
static void damage_at_random(void)
{
	size_t page_count = sound.file.size / RAW_PAGE_BYTES;
	size_t start = random_below(page_count) * RAW_PAGE_BYTES;
	const uint8_t *page = (uint8_t *)sound.file.data + start;
	size_t cell = raw_number(page + 8 + 2 * random_below(1 + page[4]), 2) + random_below(12);
	auto_free char *path = rig_path("");

	switch (random_below(8)) {
	case 0:
		garble("", start, RAW_PAGE_BYTES);
		break;
	case 1:
		assert_int_equal(truncate(path, 1 + (off_t)random_below(sound.file.size)), 0);
		break;
	case 2:
		/* A write that went to the wrong place. */
		overwrite("", random_below(page_count) * RAW_PAGE_BYTES, page, RAW_PAGE_BYTES);
		break;
	case 3:
		garble("", start + 512 * random_below(8), 512);
		break;
	case 4:
		garble("", start + random_below(32), 1);
		break;
	default:
		/* Small numbers are the likeliest to be taken for another ID, key or size. */
		overwrite("", start + cell % RAW_PAGE_BYTES, &(uint8_t){ random_below(20) }, 1);
	}
}

/* DWELL_DAMAGE_ROUNDS asks for a longer search. */
static void no_damage_gives_a_wrong_figure_or_stops_storing(void **state)
{
	long rounds = strtol(getenv("DWELL_DAMAGE_ROUNDS") ?: "24", NULL, 10);
	long salvaged = 0;

	(void)state;
	for (long round = 0; round < rounds; round++) {
		bool is_running = round % 2;

		srandom(round);
		restore_history();
		if (is_running)
			rig_restart();
		for (uint64_t count = 1 + (random_below(4) ? 0 : random_below(4)); count; count--)
			damage_at_random();
		if (!is_running)
			rig_restart();

		scoped(profile) *running = read_old(&cpu);

		assert_exact(running, &cpu);
		profile_free(read_old(NULL));
		/* That sets the file aside if a reader has asked for it. */
		store_tidy(rig.store, rig.steady_ns);
		check_old_history();
		assert_storing_goes_on();
		rig_restart();
		rig_tidy();
		salvaged += __builtin_popcountll(check_old_history());
	}
	/* Replies without any window would be exact, too. */
	assert_true(salvaged > rounds * WINDOWS / 2);
}

static void a_changed_byte_in_the_header_costs_nothing(void **state)
{
	/* The size of pages, the versions, the reserved bytes, the free list, the schema's format,
	 * the text's encoding, the format, the application's ID. */
	static const size_t offsets[] = { 16, 18, 19, 20, 35, 47, 59, 60, 68 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(offsets); i++) {
		restore_history();
		overwrite("", offsets[i], "\x0a", 1);
		rig_restart();
		assert_int_equal(rig_store(rig_window(rig.unix_ns, WINDOW_NS, 4)), 0);

		scoped(profile) *read = read_old(&cpu);

		assert_int_equal(sample_weight(read, LABEL_COMM, "mark"), ALL_WINDOWS);
	}
}

static void a_page_in_the_place_of_another_is_not_taken_for_it(void **state)
{
	static const char *const tables[][2] = { { "chapters", "windows" },
						 { "windows", "chapters" } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		restore_history();

		size_t from = find_page(tables[i][0], "leaf"), to = find_page(tables[i][1], "leaf");

		rig_restart();
		overwrite("", (to - 1) * RAW_PAGE_BYTES,
			  sound.file.data + (from - 1) * RAW_PAGE_BYTES, RAW_PAGE_BYTES);

		scoped(profile) *read = read_old(&cpu);

		assert_exact(read, &cpu);
		assert_true(profile_get_range(read)->past.damaged_count);
	}
}

static void damage_that_a_reader_finds_is_dealt_with_at_once(void **state)
{
	(void)state;
	for (int round = 0; round < 3; round++) {
		restore_history();

		size_t pages[] = { 1, find_page("chapters", "leaf"),
				   find_page("windows", "internal") };

		rig_restart();
		zero_page(pages[round]);

		auto_buffer damaged = rig_read_file("");
		scoped(profile) *first = read_old(NULL);

		assert_true(profile_get_range(first)->past.damaged_count);
		assert_false(store_await_repair(rig.store, 0));
		store_tidy(rig.store, rig.steady_ns);
		assert_true(store_await_repair(rig.store, 0));
		assert_int_equal(check_old_history(), ALL_WINDOWS);
		assert_set_aside(rig.unix_ns, "", &damaged);
		assert_storing_goes_on();
	}
}

static void a_reply_names_what_is_lost_after_the_damaged_file_has_gone(void **state)
{
	auto_free char *suffix = NULL, *path = NULL;

	(void)state;
	restore_history();
	zero_page(find_page("windows", "overflow"));
	suffix = xasprintf(".damaged-%" PRIu64, rig.unix_ns / NS_PER_S);
	path = rig_path(suffix);
	rig_restart();
	rig_tidy();
	assert_int_equal(unlink(path), 0);
	rig_restart();

	scoped(profile) *read = read_old(NULL);

	coverage_comment_on_time(read);

	auto_free char *comments = sample_comments(read);

	assert_contains(comments,
			"damaged: 2023-11-14T22:13:30.000Z to 2023-11-14T22:13:40.000Z is missing");
	assert_int_equal(check_old_history(), ALL_WINDOWS & ~2);

	/* By the steady clock, the other two chapters and the pauses after them are four minutes.
	 */
	scoped(profile) *whole = rig_read_period(
		(struct period){ rig.steady_ns - 240 * NS_PER_S, rig.steady_ns, false }, NULL);

	assert_int_equal(assert_exact(whole, NULL),
			 ALL_WINDOWS >> CHAPTER_WINDOWS << CHAPTER_WINDOWS);
	assert_int_equal(profile_get_range(whole)->past.damaged_count, 0);
}

static void windows_behind_a_lost_one_keep_the_time_of_their_sleepers(void **state)
{
	(void)state;
	for (int lost = 0; lost < 3; lost += 2) {
		auto_free char *sql = xasprintf(
			"UPDATE windows SET head = x'00' WHERE id = %d RETURNING id", lost + 1);

		restore_history();
		assert_int_equal(rig_run_sql(sql), lost + 1);
		/* Without the chapter's head, nothing says where it began. */
		zero_page(find_page("chapters", "leaf"));
		rig_restart();
		rig_tidy();

		scoped(profile) *read = read_old(NULL);

		assert_int_equal(check_old_history(), ALL_WINDOWS & ~(1 << lost));
		coverage_comment_on_time(read);

		auto_free char *comments = sample_comments(read);

		assert_contains(comments, "threads that slept throughout lack their stacks");
	}
}

static void a_file_that_waits_to_be_copied_reads_the_same_as_its_copy(void **state)
{
	const struct selection *selections[] = {
		NULL,
		&(struct selection){ .type = profile_type_find("offcpu") },
		&(struct selection){ profile_type_find("wall"), .dropped_labels = LABEL_ALL_BITS },
		&(struct selection){ profile_type_find("wall"), .drops_stacks = true },
	};

	(void)state;
	for (size_t i = 0; i < 2 * COUNT_OF(selections); i++) {
		const struct selection *selection = selections[i / 2];
		int lost = i % 2 ? 2 : 0;
		auto_free char *sql = xasprintf(
			"UPDATE windows SET head = x'00' WHERE id = %d RETURNING id", lost + 1);

		restore_history();
		assert_int_equal(rig_run_sql(sql), lost + 1);
		rig_restart();

		scoped(profile) *in_place = read_old(selection);

		assert_true(has_partial_loss(in_place));
		rig_tidy();

		scoped(profile) *copied = read_old(NULL);

		assert_same_selection(copied, selection, in_place);
		assert_int_equal(check_old_history(), ALL_WINDOWS & ~(1 << lost));
	}
}

/* Leaves the files as a kill would, with @count more windows in the log. */
static void store_into_log(int count, struct profile *truth)
{
	rig_restart();
	while (count--) {
		scoped(profile) *window = rig_window(rig.unix_ns, WINDOW_NS, 4);

		profile_merge(truth, window, &(struct selection){ 0 });
		store_copy(window);
	}

	auto_buffer log = rig_read_file("-wal");

	rig_close();
	rig_write_file("", &sound.file);
	rig_write_file("-wal", &log);
}

static void a_damaged_log_is_set_aside_and_read_past_the_damage(void **state)
{
	/* Its header; the first frame's header, and its page; the whole first block. */
	static const size_t places[][2] = { { 0, 32 }, { 32, 24 }, { 1000, 8 }, { 0, 4096 } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		scoped(profile) *truth = profile_new();

		restore_history();
		store_into_log(3, truth);
		garble("-wal", places[i][0], places[i][1]);

		auto_buffer log = rig_read_file("-wal");

		rig_restart();
		rig_tidy();
		assert_set_aside(rig.unix_ns, "", &sound.file);
		assert_set_aside(rig.unix_ns, "-wal", &log);

		scoped(profile) *read = rig_read_period(
			(struct period){ sound.end_unix_ns + NS_PER_S, INT64_MAX, true }, NULL);

		assert_same_selection(truth, NULL, read);
		assert_int_equal(check_old_history(), ALL_WINDOWS);
		assert_storing_goes_on();
	}
}

static void a_log_that_ends_in_the_middle_of_a_transaction_is_no_damage(void **state)
{
	scoped(profile) *truth = profile_new();
	auto_free char *path = rig_path("-wal");
	auto_free char *database = rig_path("");

	(void)state;
	restore_history();
	store_into_log(3, truth);
	assert_int_equal(truncate(path, (off_t)database_file_bytes(database, "-wal") - 100), 0);
	rig_restart();

	scoped(profile) *read = rig_read(NULL);

	assert_int_equal(profile_get_range(read)->duration_ns, (WINDOWS + 2) * WINDOW_NS);
	assert_int_equal(count_set_aside() + rig_stats().damage_count, 0);
}

static void a_move_that_was_interrupted_keeps_the_file_and_its_log_together(void **state)
{
	scoped(profile) *truth = profile_new();
	auto_free char *path = rig_path(""), *moved = rig_path(".damaged-5");

	(void)state;
	restore_history();
	store_into_log(3, truth);
	assert_int_equal(rename(path, moved), 0);
	rig_restart();
	rig_tidy();

	scoped(profile) *read = rig_read(NULL);

	assert_int_equal(profile_get_range(read)->duration_ns, (WINDOWS + 3) * WINDOW_NS);
}

static void kills_during_a_recovery_lose_nothing_and_count_nothing_twice(void **state)
{
	(void)state;
	for (int round = 0; round < 2; round++) {
		restore_history();
		zero_page(1);

		auto_buffer damaged = rig_read_file("");

		/* Ever later, until one has got through. */
		for (int status = -1, delay_us = 0; status != 0;
		     delay_us += (int)random_below(8000)) {
			pid_t child = fork();

			if (child == 0) {
				rig_restart();
				rig_tidy();
				_exit(EXIT_SUCCESS);
			}
			usleep(delay_us);
			kill(child, SIGKILL);
			waitpid(child, &status, 0);
			assert_true(status == 0 || WTERMSIG(status) == SIGKILL);
		}
		rig_restart();
		assert_int_equal(check_old_history(), ALL_WINDOWS);
		assert_int_equal(count_set_aside(), 1);
		assert_set_aside(rig.unix_ns, "", &damaged);
	}
}

static void damage_to_the_new_file_during_a_recovery_loses_nothing(void **state)
{
	(void)state;
	restore_history();
	for (int steps = 0; steps < 3; steps++) {
		zero_page(1);
		rig_restart();
		for (int i = 0; i < steps; i++)
			store_tidy(rig.store, rig.steady_ns);
		assert_int_equal(check_old_history(), ALL_WINDOWS);
		rig_close();
	}
	rig_restart();
	assert_storing_goes_on();
	assert_int_equal(check_old_history(), ALL_WINDOWS);
}

static void files_that_were_set_aside_go_with_the_limit_and_the_retention(void **state)
{
	(void)state;
	rig.options.max_disk_bytes = 4 * sound.file.size;
	rig.options.retention_ns = HOUR_NS;
	restore_history();
	for (int round = 0; round < 6; round++) {
		zero_page(round ? 1 : find_page("windows", "overflow"));
		rig_restart();
		rig_run(1, WINDOW_NS, 4, NULL);
		assert_in_range(count_set_aside(), 1, 3);
		assert_in_range(rig_stats().disk_bytes, rig_disk_bytes() + sound.file.size / 2,
				rig.options.max_disk_bytes);
		rig_close();
	}
	rig_restart();
	assert_int_equal(check_old_history(), ALL_WINDOWS & ~2);
	rig_run(2, HOUR_NS, 4, NULL);
	assert_int_equal(count_set_aside(), 0);

	scoped(profile) *read = read_old(NULL);

	assert_int_equal(profile_get_range(read)->past.damaged_count, 0);
}

static void break_page(size_t number)
{
	auto_free char *path = rig_path("");
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	bad_block.inode = status.st_ino;
	bad_block.offset = (off_t)(number - 1) * RAW_PAGE_BYTES;
}

static void an_io_error_that_passes_is_no_damage(void **state)
{
	(void)state;
	for (int is_running = 0; is_running < 2; is_running++) {
		restore_history();

		size_t page = find_page("windows", "leaf");

		if (is_running)
			rig_restart();
		break_page(page);
		if (!is_running)
			rig_restart();
		rig_store(rig_window(rig.unix_ns, WINDOW_NS, 4));
		rig_tidy();

		scoped(profile) *read = read_old(NULL);

		assert_true(profile_get_range(read)->past.is_store_unreadable);
		assert_int_equal(profile_get_range(read)->past.damaged_count, 0);
		bad_block.inode = 0;
		assert_storing_goes_on();
		assert_int_equal(check_old_history(), ALL_WINDOWS);
		assert_int_equal(count_set_aside() + rig_stats().damage_count, 0);
	}
}

static void a_block_that_stays_bad_is_damage(void **state)
{
	(void)state;
	restore_history();
	break_page(find_page("windows", "overflow"));
	rig.options.io_patience_ns = 1;
	rig_restart();
	for (int tries = 0; rig_store(rig_window(rig.unix_ns, WINDOW_NS, 4)) < 0; tries++)
		assert_true(tries < 3);
	assert_storing_goes_on();
	assert_int_equal(check_old_history(), ALL_WINDOWS & ~2);
	assert_int_equal(count_set_aside(), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_zeroed_page_costs_only_what_it_held),
		RIG_TEST(no_damage_gives_a_wrong_figure_or_stops_storing),
		RIG_TEST(a_changed_byte_in_the_header_costs_nothing),
		RIG_TEST(a_page_in_the_place_of_another_is_not_taken_for_it),
		RIG_TEST(damage_that_a_reader_finds_is_dealt_with_at_once),
		RIG_TEST(a_reply_names_what_is_lost_after_the_damaged_file_has_gone),
		RIG_TEST(windows_behind_a_lost_one_keep_the_time_of_their_sleepers),
		RIG_TEST(a_file_that_waits_to_be_copied_reads_the_same_as_its_copy),
		RIG_TEST(a_damaged_log_is_set_aside_and_read_past_the_damage),
		RIG_TEST(a_log_that_ends_in_the_middle_of_a_transaction_is_no_damage),
		RIG_TEST(a_move_that_was_interrupted_keeps_the_file_and_its_log_together),
		RIG_TEST(kills_during_a_recovery_lose_nothing_and_count_nothing_twice),
		RIG_TEST(damage_to_the_new_file_during_a_recovery_loses_nothing),
		RIG_TEST(files_that_were_set_aside_go_with_the_limit_and_the_retention),
		RIG_TEST(an_io_error_that_passes_is_no_damage),
		RIG_TEST(a_block_that_stays_bad_is_damage),
	};

	return cmocka_run_group_tests_name("store_damage", tests, make_history, free_history);
}
