/* A stored chapter: read, summed, read again, rewritten with less detail and read once more. An
 * input is three bytes of choices, and then the chapter's blobs without their compression and
 * checksums: its two streams of names, and for each window a head and the parts. */
#include <errno.h>
#include <xxhash.h>

#include "../unit/sample_history.h"
#include "mutations.h"
#include "profiles.h"
#include "server/history/reading.h"
#include "server/store/levels.h"
#include "server/store/store_state.h"
#include "server/store/sums.h"

#define WINDOW_COLUMNS "head, running, waiting, wakers, lengths, totals, stalls, runs"

enum {
	MAX_WINDOWS = 4
};

/* Everything happens in one connection, in a transaction that is undone. */
static sqlite3 *database;

int __wrap_database_open_snapshot(const char *path, sqlite3 **out)
{
	(void)path;
	*out = database;
	return 0;
}

int __wrap_sqlite3_close(sqlite3 *connection)
{
	(void)connection;
	return SQLITE_OK;
}

static void begin(void)
{
	if (!database) {
		require(rig_set_up(NULL) == 0);

		auto_free char *path = rig_path("");

		require(database_open(path, &database) == 0 && rig_tear_down(NULL) == 0);
	}
	require(database_run(database, "BEGIN") == 0);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	srandom(seed);
	return (seed % 2 ? fuzz_mutate_table(data, size, max_size) : 0)
		       ?: LLVMFuzzerMutate(data, size, max_size);
}

static void put_blobs(struct buffer *seed, const char *sql)
{
	auto_statement rows = statement_open(database, sql);

	while (statement_step(&rows))
		for (int i = 0; i < sqlite3_column_count(rows.handle); i++) {
			struct wire blob = statement_blob(&rows, i);
			auto_buffer plain = { 0 };

			/* A head ends with its checksum, after a zero. */
			if (wire_left(&blob) && !wire_unpack(blob, &plain))
				buffer_append(&plain, blob.at,
					      (uint8_t *)memrchr(blob.at, 0, wire_left(&blob)) + 1 -
						      blob.at);
			fuzz_put_part(seed, plain.data, plain.size);
		}
}

void fuzz_seed(void)
{
	for (unsigned level = 0; level < LEVEL_COUNT; level++) {
		struct chapter_writer writer = CHAPTER_WRITER(CHAPTER_UNSUMMED);
		auto_buffer seed = { 0 };

		begin();
		for (uint64_t i = 0; i <= level % MAX_WINDOWS; i++) {
			scoped(profile) *window =
				rig_window(RIG_START_UNIX_NS + i * NS_PER_S, NS_PER_S, level / 2);
			struct draft draft = { .head = { 1 + i * NS_PER_S, 1 + (i + 1) * NS_PER_S,
							 .range = *profile_get_range(window) } };

			draft_import(&draft, window, &writer.names);
			require(chapter_write_window(&writer, database, &draft) == 0);
		}
		require(chapter_write_names(&writer, database) == 0);
		chapter_writer_clear(&writer);
		buffer_printf(&seed, "%c%c%c", level, 0, 0);
		put_blobs(&seed, "SELECT data FROM names ORDER BY stream");
		put_blobs(&seed, "SELECT " WINDOW_COLUMNS " FROM windows");
		fuzz_add_seed(&seed);
		database_end(database, -ECANCELED);
	}
}

/* A zstd frame of one raw block. Compressing would take most of the time. */
static void put_frame(struct cursor bytes, struct buffer *packed)
{
	buffer_append(packed, "\x28\xb5\x2f\xfd\xa0", 5);
	buffer_append(packed, &bytes.left, 4);
	buffer_append(packed, &(uint32_t){ bytes.left << 3 | 1 }, 3);
	buffer_append(packed, bytes.at, bytes.left);
}

static void insert(const char *sql, int blob_count, bool has_head, struct cursor *input)
{
	auto_statement row = statement_open(database, sql);
	struct buffer packed[1 + PARTS] = { 0 };

	for (int i = 0; i < blob_count; i++) {
		struct cursor part = fuzz_take_part(input);

		if (has_head && i == 0) {
			buffer_append(packed, part.at, part.left);
			wire_put(packed, XXH32(part.at, part.left, 0));
		} else if (part.left) {
			put_frame(part, &packed[i]);
		}
		statement_bind_blob(&row, &packed[i]);
	}
	require(statement_run(&row) == 0);
	for (int i = 0; i < blob_count; i++)
		buffer_clear(&packed[i]);
}

/* Returns whether the chapter was found sound, with the weight that @selection chose. */
static bool read_all(const struct selection *selection, int64_t *weight)
{
	struct store store = { .options.memory_bytes = 1 << 20,
			       .files_lock = PTHREAD_RWLOCK_INITIALIZER,
			       .database = database,
			       .has_clock = true,
			       .lock = PTHREAD_MUTEX_INITIALIZER };
	struct reading reading;

	reading_begin(&reading, selection, &(struct period){ 0, UINT64_MAX, true }, 1 << 20);
	store_read(&store, &reading, UINT64_MAX);

	scoped(profile) *profile = reading_end(&reading);

	*weight = check_profile(profile);
	return !profile_get_range(profile)->past.damaged_count;
}

static int sum_up(struct chapter *chapter)
{
	struct names names = NAMES_EMPTY;
	int r = chapter_load_names(database, chapter->id, NAMES_STREAMS, &names);

	for (int part = 0; part <= PART_STALLS; part++)
		r = r ?: sums_write(database, chapter, &names, part, 16);
	names_clear(&names);
	chapter->state = CHAPTER_SUMMED;
	return r ?: chapter_save(database, chapter);
}

static int rewrite(const struct chapter *chapter, unsigned level)
{
	scoped(rewrite) *rewrite = NULL;
	int r = rewrite_new(database, chapter, level, 0, &rewrite) ?: 1;

	while (r > 0)
		r = rewrite_step(rewrite);
	return r;
}

static void check_chapter(struct chapter *chapter, const struct selection *selection,
			  unsigned level)
{
	const struct selection all = { 0 };
	int64_t weight, selected, later;
	bool is_sound = read_all(&all, &weight);
	bool is_selection_sound = read_all(selection, &selected);

	if (sum_up(chapter) == 0 && read_all(selection, &later) && is_selection_sound)
		require(later == selected);
	if (rewrite(chapter, level) == 0 && read_all(&all, &later) && is_sound)
		require(later == weight);
}

/* Stores a chapter whose head covers the windows that have a sound one. */
static struct chapter save_chapter(void)
{
	auto_statement rows = statement_open(database, "SELECT head FROM windows ORDER BY id");
	struct chapter chapter = { 1, .state = CHAPTER_UNSUMMED };
	struct head window;

	while (statement_step(&rows))
		if (head_unpack(statement_blob(&rows, 0), &window)) {
			head_join(&chapter.head, &window);
			chapter.head.window_count++;
		}
	require(rows.result == 0 && chapter_save(database, &chapter) == 0);
	return chapter;
}

void fuzz_run(struct cursor input)
{
	unsigned level = cursor_unsigned(&input, 1) % LEVEL_COUNT,
		 type = cursor_unsigned(&input, 1);
	struct selection selection = { .dropped_labels = type & 0x80 ? TALLY_KEY_LABELS : 0,
				       .drops_stacks = cursor_unsigned(&input, 1) & 1 };

	for (const struct profile_type *row = profile_types; row->name; row++)
		if (row - profile_types + 1 == (type & 0x7f))
			selection.type = row;
	begin();
	insert("INSERT INTO names VALUES (NULL, 1, 0, ?), (NULL, 1, 1, ?)", NAMES_STREAMS, false,
	       &input);
	for (int i = 0; i < MAX_WINDOWS && input.left; i++)
		insert("INSERT INTO windows (chapter, " WINDOW_COLUMNS
		       ") VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?)",
		       1 + PARTS, true, &input);

	struct chapter chapter = save_chapter();

	check_chapter(&chapter, &selection, level);
	database_end(database, -ECANCELED);
}
