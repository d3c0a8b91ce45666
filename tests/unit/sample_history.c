#include "sample_history.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/lengths.h"
#include "profile/merge.h"
#include "server/store/database.h"

#define PERIOD_NS (10 * NS_PER_MS)

struct rig rig;

/* What the window being made has interned already. */
static struct {
	uint32_t locations[128];
	struct label_set labels[16][2];
} made;

static const char *const suffixes[] = { "", "-wal", "-shm" };

int rig_set_up(void **state)
{
	(void)state;
	rig = (struct rig){ .directory = "/tmp/dwell-store-XXXXXX",
			    .options = { rig.directory, 1000 * HOUR_NS, 1 << 30,
					 .memory_bytes = 16 << 20 },
			    .unix_ns = RIG_START_UNIX_NS };
	srandom(5);
	return !mkdtemp(rig.directory);
}

int rig_tear_down(void **state)
{
	(void)state;
	rig_close();
	return remove_tree(rig.directory);
}

void rig_empty_directory(void)
{
	rig_close();
	assert_int_equal(remove_tree(rig.directory), 0);
	assert_int_equal(mkdir(rig.directory, 0700), 0);
}

void rig_close(void)
{
	store_free(take_ptr(rig.store));
}

void rig_restart(void)
{
	rig_close();
	rig.options.origin_ns = rig.steady_ns =
		(UINT64_C(1) << 62) + rig.unix_ns % 1000003 * NS_PER_S;
	rig.options.origin_unix_ns = rig.unix_ns;
	rig.slot = 0;
	assert_int_equal(store_new(&rig.options, &rig.store), 0);
}

char *rig_path(const char *suffix)
{
	return xasprintf("%s/" DATABASE_NAME "%s", rig.directory, suffix);
}

uint64_t rig_disk_bytes(void)
{
	uint64_t size = 0;

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		auto_free char *path = rig_path(suffixes[i]);
		struct stat status;

		size += stat(path, &status) == 0 ? status.st_size : 0;
	}
	return size;
}

struct buffer rig_read_file(const char *suffix)
{
	auto_free char *path = rig_path(suffix);
	struct buffer bytes = { 0 };

	assert_int_equal(buffer_read_file(&bytes, path, SIZE_MAX), 0);
	return bytes;
}

void rig_write_file(const char *suffix, const struct buffer *bytes)
{
	auto_free char *path = rig_path(suffix);

	for (size_t i = 0; !*suffix && i < COUNT_OF(suffixes); i++) {
		auto_free char *old = rig_path(suffixes[i]);

		unlink(old);
	}
	assert_true(
		g_file_set_contents_full(path, bytes->data, (gssize)bytes->size, 0, 0600, NULL));
}

void assert_file_is(const char *suffix, const struct buffer *expected)
{
	auto_buffer bytes = rig_read_file(suffix);

	assert_int_equal(bytes.size, expected->size);
	assert_memory_equal(bytes.data, expected->data, bytes.size);
}

int64_t rig_run_sql(const char *sql)
{
	auto_free char *path = rig_path("");
	sqlite3 *database;

	assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);

	int64_t number = database_number(database, sql);

	sqlite3_close(database);
	return number;
}

struct store_stats rig_stats(void)
{
	struct store_stats stats;

	store_get_stats(rig.store, &stats);
	return stats;
}

/* The fixture depends on it, so it is not the C library's. */
static uint32_t draw(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*seed >> 33) % limit;
}

static uint32_t text(struct profile *profile, const char *prefix, uint64_t number)
{
	char name[32];

	snprintf(name, sizeof(name), "%s%" PRIu64, prefix, number);
	return profile_intern_string(profile, name);
}

static uint32_t make_location(struct profile *profile, uint32_t number)
{
	if (number < COUNT_OF(made.locations) && made.locations[number])
		return made.locations[number];

	struct profile_module module = { text(profile, "/lib/é", number % 4),
					 text(profile, "b", number % 4) };
	struct profile_line lines[2];

	for (uint32_t i = 0; i < COUNT_OF(lines); i++) {
		uint32_t id = number / 4 * 4 + i;
		struct profile_function function = { text(profile, "f", id),
						     text(profile, "_Zf", id),
						     text(profile, "file", id % 7), id };

		lines[i] = (struct profile_line){ profile_intern_function(profile, &function),
						  number };
	}

	struct profile_location location = { UINT64_MAX / 3 + number,
					     profile_intern_module(profile, &module), number % 4,
					     .unnamed = number % 3 };

	uint32_t id = profile_intern_location(profile, &location, lines, 1 + number % 2);

	if (number < COUNT_OF(made.locations))
		made.locations[number] = id;
	return id;
}

static uint32_t make_stack(struct profile *profile, uint32_t number)
{
	uint32_t locations[] = { make_location(profile, 100 + number),
				 make_location(profile, 10 + number % 16),
				 make_location(profile, 0) };

	return profile_intern_stack(profile, locations, COUNT_OF(locations));
}

static struct label_set make_labels(struct profile *profile, uint32_t tid, const char *state)
{
	struct label_set *known = &made.labels[tid][strcmp(state, LABEL_STATE_RUNNING) == 0];

	if (known->values[LABEL_PID])
		return *known;

	struct label_set set = { .values = {
					 [LABEL_PID] = tid / 4 + 1,
					 [LABEL_TID] = tid + 1,
					 [LABEL_COMM] = text(profile, "p", tid / 4 % 3),
					 [LABEL_THREAD] = text(profile, "t", tid % 3),
					 [LABEL_UNIT] = text(profile, "u", tid / 8),
					 [LABEL_STATE] = profile_intern_string(profile, state),
					 [LABEL_IDLE] = profile_intern_string(
						 profile, tid % 5 ? LABEL_FALSE : LABEL_TRUE),
				 } };

	if (strcmp(state, LABEL_STATE_RUNNING) != 0)
		set.values[LABEL_REASON] =
			profile_intern_string(profile, tid % 2 ? "lock" : "disk");
	return *known = set;
}

static void add_wait(struct profile *window, uint64_t *seed, uint32_t stack)
{
	const struct profile_range *range = profile_get_range(window);
	struct label_set set = make_labels(window, draw(seed, 16), LABEL_STATE_BLOCKED),
			 woken = set;
	struct label_set waker = make_labels(window, draw(seed, 16), LABEL_STATE_RUNNING);
	int64_t length_ns = 1 + draw(seed, 50 * NS_PER_MS);
	struct profile_stall stall = { range->start_unix_ns + range->duration_ns / 2 - length_ns,
				       length_ns, length_ns / 9, stack,
				       .labels = profile_intern_labels(window, &set) };

	profile_add(window, stack, &set, 1, length_ns);
	if (draw(seed, 2)) {
		woken.kind = SAMPLE_WAKER;
		woken.values[LABEL_WAKER_PID] = waker.values[LABEL_PID];
		woken.values[LABEL_WAKER_COMM] = waker.values[LABEL_COMM];
		stall.waker_stack = make_stack(window, draw(seed, 4));
		stall.waker_labels = profile_intern_labels(window, &waker);
		profile_add(window, stall.waker_stack, &woken, 1, length_ns);
	}
	if (draw(seed, 4) == 0)
		profile_add_stall(window, PROFILE_STALLS, &stall);
	set.kind = SAMPLE_LENGTH;
	set.length_class = length_class(length_ns);
	profile_add_sample(window,
			   &(struct profile_sample){ stack, profile_intern_labels(window, &set),
						     LENGTH_COUNT_ONE + draw(seed, 2), length_ns,
						     length_ns });
}

struct profile *rig_window(uint64_t start_unix_ns, uint64_t duration_ns, unsigned busyness)
{
	struct profile *window = profile_new();
	uint64_t seed = start_unix_ns;

	memset(&made, 0, sizeof(made));
	*profile_range(window) =
		(struct profile_range){ start_unix_ns, duration_ns, .period_ns = PERIOD_NS };
	for (unsigned i = 0; i < busyness; i++) {
		/* One stack is heavy, and the rest are many. */
		uint32_t stack =
			make_stack(window, draw(&seed, 2) ? 0 : draw(&seed, 20 * busyness));
		struct label_set set = make_labels(window, draw(&seed, 16), LABEL_STATE_RUNNING);
		int64_t count = 1 + draw(&seed, 3);

		set.values[LABEL_CPU] = 1 + draw(&seed, 2);
		if (i % 2)
			add_wait(window, &seed, stack);
		else
			profile_add(window, stack, &set, count,
				    count * (int64_t)PERIOD_NS + (i == 4));
	}
	for (uint32_t tid = 0; tid < 8; tid++) {
		struct label_set set = make_labels(window, tid, LABEL_STATE_BLOCKED);

		if (draw(&seed, 8))
			profile_add(window, make_stack(window, tid % 2), &set, 0,
				    (int64_t)duration_ns);
	}
	return window;
}

int rig_store(struct profile *window)
{
	uint64_t duration_ns = profile_get_range(window)->duration_ns;

	if (rig.steady_ns >= rig.slot + 10 * NS_PER_S)
		rig.slot = rig.steady_ns;

	int r = store_append(rig.store,
			     &(struct segment){ window, rig.steady_ns, rig.steady_ns + duration_ns,
						.slot = rig.slot });

	rig.steady_ns += duration_ns;
	rig.unix_ns += duration_ns;
	profile_free(window);
	return r;
}

void rig_tidy(void)
{
	while (store_tidy(rig.store, rig.steady_ns))
		;
}

void rig_run(size_t count, uint64_t duration_ns, unsigned busyness, struct profile *truth)
{
	while (count--) {
		struct profile *window = rig_window(rig.unix_ns, duration_ns, busyness);

		if (truth)
			profile_merge(truth, window, &(struct selection){ 0 });
		assert_int_equal(rig_store(window), 0);
		rig_tidy();
	}
}

struct profile *rig_read_period(struct period period, const struct selection *selection)
{
	struct reading reading;

	reading_begin(&reading, selection ?: &(struct selection){ 0 }, &period, 1 << 30);
	store_read(rig.store, &reading, rig.steady_ns);
	return reading_end(&reading);
}

struct profile *rig_read(const struct selection *selection)
{
	return rig_read_period((struct period){ 0, INT64_MAX, true }, selection);
}

static void dump_site(const struct profile *profile, uint32_t stack, uint32_t labels,
		      struct buffer *line)
{
	const struct label_set *set = labels ? profile_get_labels(profile, labels) : NULL;
	size_t depth = 0, count;
	const uint32_t *locations = stack ? profile_get_stack(profile, stack, &depth) : NULL;

	if (set)
		buffer_printf(line, " kind %u class %u", set->kind, set->length_class);
	for (int key = 0; set && key < LABEL_COUNT; key++)
		if (set->values[key] && label_table[key].is_number)
			buffer_printf(line, " %s=%u", label_table[key].name, set->values[key] - 1);
		else if (set->values[key])
			buffer_printf(line, " %s=%s", label_table[key].name,
				      profile_get_string(profile, set->values[key]));
	while (depth--) {
		const struct profile_location *location =
			profile_get_location(profile, locations[depth]);
		const struct profile_line *lines =
			profile_get_lines(profile, locations[depth], &count);

		buffer_printf(line, " | %" PRIx64 " %u %u %s", location->address, location->kind,
			      location->unnamed, profile_get_string(profile, location->runtime));
		if (location->module) {
			const struct profile_module *module =
				profile_get_module(profile, location->module);

			buffer_printf(line, " %s %s", profile_get_string(profile, module->path),
				      profile_get_string(profile, module->build_id));
		}
		while (count--) {
			const struct profile_function *function =
				profile_get_function(profile, lines[count].function);

			buffer_printf(line, " %s %s %s %u %u",
				      profile_get_string(profile, function->name),
				      profile_get_string(profile, function->system_name),
				      profile_get_string(profile, function->file),
				      function->start_line, lines[count].line);
		}
	}
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct buffer *)a)->data, ((const struct buffer *)b)->data);
}

char *sample_dump(const struct profile *profile)
{
	ARRAY(struct buffer) lines = { 0 };
	struct buffer dump = { 0 };
	size_t count;

	for (const struct profile_sample *sample = profile_get_samples(profile, &count); count--;
	     sample++) {
		struct buffer *line = array_extend(&lines, 1);

		dump_site(profile, sample->stack, sample->labels, line);
		buffer_printf(line, ": %" PRId64 " %" PRId64 " %" PRId64 "\n", sample->count,
			      sample->weight, sample->longest_ns);
	}
	for (const struct profile_stall *stall =
		     profile_get_stalls(profile, PROFILE_STALLS, &count);
	     count--; stall++) {
		struct buffer *line = array_extend(&lines, 1);

		buffer_printf(line, "stall %" PRIu64 " %" PRIu64 " %" PRIu64, stall->start_unix_ns,
			      stall->duration_ns, stall->runnable_ns);
		dump_site(profile, stall->stack, stall->labels, line);
		dump_site(profile, stall->waker_stack, stall->waker_labels, line);
		buffer_printf(line, "\n");
	}
	array_sort(&lines, compare_lines);
	buffer_printf(&dump, "%" PRIu64 " ns\n", profile_get_range(profile)->duration_ns);
	array_foreach(line, &lines) {
		buffer_append(&dump, line->data, line->size);
		buffer_clear(line);
	}
	array_free(&lines);
	return dump.data;
}

void assert_same_selection(const struct profile *expected, const struct selection *selection,
			   const struct profile *actual)
{
	scoped(profile) *chosen = profile_new();

	profile_merge(chosen, expected, selection ?: &(struct selection){ 0 });

	auto_free char *wanted = sample_dump(chosen);
	auto_free char *got = sample_dump(actual);
	size_t line = 0;

	for (size_t at = 0; wanted[at] || got[at]; at++) {
		if (wanted[at] != got[at])
			fail_msg("expected\n%.400s\nbut got\n%.400s", wanted + line, got + line);
		if (wanted[at] == '\n')
			line = at + 1;
	}
}
