/* generate_history day|week DIRECTORY
 *
 * Makes the history of a made-up host that ends now, within the default --max-disk. One hour goes
 * through the store window by window, and is then aged level by level. Each hour of the history is
 * a copy of it, at the level that the store's rule gives that age. Chapters share nothing, so the
 * copies are as large and as slow as different hours would be. */
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "profile/lengths.h"
#include "server/store/levels.h"
#include "server/store/rewrite.h"
#include "server/store/store.h"

#define WINDOW_NS (10 * NS_PER_S)
#define HOUR_NS (3600 * NS_PER_S)
#define PERIOD_NS (NS_PER_S / 99)
#define MAX_DISK_BYTES (UINT64_C(1) << 30)
#define ORIGIN_NS (UINT64_C(1) << 62)

enum {
	PROCESSES = 200,
	STACKS_EACH = 100,
	WAIT_STACKS_EACH = 12, /* the first of them */
	PROGRAMS = 40,
	LOCATIONS_EACH = 1000,
	LOCATIONS_IN_FUNCTION = 4,
	MEMORY_BYTES = 16 << 20, /* the store's share of the default --max-memory */
};

/* Half of the CPUs are busy. The counts are those of one window. */
static const struct host {
	const char *name;
	uint32_t hours, cpus, threads, waits, new_processes;
} hosts[] = {
	{ "day", 24, 16, 1600, 2000, 0 },
	{ "week", 7 * 24, 64, 20000, 8000, 20 },
};

struct maker {
	const struct host *host;
	struct profile *window;
	uint32_t locations[PROGRAMS * LOCATIONS_EACH], stacks[PROCESSES * STACKS_EACH];
	struct label_set processes[PROCESSES];
	uint32_t modules[PROGRAMS], functions[PROGRAMS * LOCATIONS_EACH / LOCATIONS_IN_FUNCTION];
	uint32_t thread_names[16];
	struct {
		const char *text;
		uint32_t id;
	} constants[16];
};

static void must(bool is_so)
{
	if (!is_so) {
		fputs("generate_history: the store failed\n", stderr);
		exit(EXIT_FAILURE);
	}
}

static uint32_t mix(uint64_t number)
{
	number = (number ^ number >> 31) * 0x9e3779b97f4a7c15U;
	return (uint32_t)(((number ^ number >> 29) * 0xbf58476d1ce4e5b9U) >> 32);
}

/* Low numbers come more often, but all of them come. */
static uint32_t skewed(uint32_t limit)
{
	double share = drand48();

	return (uint32_t)(share * share * share * limit);
}

static uint32_t text(struct maker *maker, const char *prefix, uint32_t number)
{
	char name[80];

	snprintf(name, sizeof(name), "%s%x", prefix, number);
	return profile_intern_string(maker->window, name);
}

/* For the few texts that are known by their address. */
static uint32_t constant(struct maker *maker, const char *text)
{
	size_t i = 0;

	while (maker->constants[i].text && maker->constants[i].text != text)
		i++;
	if (!maker->constants[i].text)
		maker->constants[i].id = profile_intern_string(maker->window, text);
	maker->constants[i].text = text;
	return maker->constants[i].id;
}

static uint32_t make_location(struct maker *maker, uint32_t number)
{
	if (maker->locations[number])
		return maker->locations[number];

	uint32_t program = number / LOCATIONS_EACH, id = mix(number / LOCATIONS_IN_FUNCTION);
	uint32_t *module = &maker->modules[program];
	uint32_t *function = &maker->functions[number / LOCATIONS_IN_FUNCTION];

	if (!*module)
		*module = profile_intern_module(
			maker->window,
			&(struct profile_module){ text(maker, "/usr/bin/service", program),
						  text(maker, "", mix(program)) });
	if (!*function)
		*function = profile_intern_function(
			maker->window,
			&(struct profile_function){ text(maker, "service::Handler::step_", id),
						    text(maker, "_ZN7service7Handler13step_", id),
						    text(maker, "src/handler_", number / 48),
						    id % 900 });

	struct profile_line line = { *function, id % 900 + number % 40 };
	struct profile_location location = { mix(number) % (4 << 20), .module = *module };

	return maker->locations[number] =
		       profile_intern_location(maker->window, &location, &line, 1);
}

/* The stacks of a process are 16 to 31 frames deep, and part more and more toward their leaves. */
static uint32_t make_stack(struct maker *maker, uint32_t process, uint32_t index)
{
	uint32_t number = process * STACKS_EACH + index, depth = 16 + mix(number) % 16,
		 locations[32];

	if (maker->stacks[number])
		return maker->stacks[number];
	for (uint32_t level = 0; level < depth; level++) {
		uint64_t branch = index % (1U << level / 2);

		locations[depth - 1 - level] = make_location(
			maker, process % PROGRAMS * LOCATIONS_EACH +
				       mix(branch << 16 | process << 8 | level) % LOCATIONS_EACH);
	}
	return maker->stacks[number] = profile_intern_stack(maker->window, locations, depth);
}

static struct label_set make_labels(struct maker *maker, uint32_t process, uint32_t thread,
				    const char *state, const char *reason, bool is_idle)
{
	uint32_t *known = maker->processes[process].values,
		 *name = &maker->thread_names[thread % 16];

	if (!known[LABEL_PID]) {
		known[LABEL_PID] = 1000 + process * 200;
		known[LABEL_COMM] = text(maker, "service", process % PROGRAMS);
		known[LABEL_EXE] = text(maker, "/usr/bin/service", process % PROGRAMS);
		known[LABEL_BUILD_ID] = text(maker, "", mix(process % PROGRAMS));
		known[LABEL_UNIT] = known[LABEL_SERVICE_NAME] = text(maker, "unit", process / 2);
	}

	struct label_set set = maker->processes[process];

	set.values[LABEL_TID] = known[LABEL_PID] + thread;
	set.values[LABEL_THREAD] = *name ?: (*name = text(maker, "worker-", thread % 16));
	set.values[LABEL_STATE] = constant(maker, state);
	set.values[LABEL_REASON] = constant(maker, reason);
	set.values[LABEL_IDLE] = constant(maker, is_idle ? LABEL_TRUE : LABEL_FALSE);
	return set;
}

/* A fifth of the threads work, and the rest sleep. */
static uint32_t workers_each(const struct host *host)
{
	return MAX(host->threads / PROCESSES / 5, 4);
}

static void add_cpu_sample(struct maker *maker, uint32_t process, uint32_t new_pid)
{
	struct label_set set = make_labels(maker, process, lrand48() % workers_each(maker->host),
					   LABEL_STATE_RUNNING, "", false);

	set.values[LABEL_CPU] = 1 + lrand48() % maker->host->cpus;
	if (new_pid)
		set.values[LABEL_PID] = set.values[LABEL_TID] = new_pid;
	profile_add(maker->window, make_stack(maker, process, skewed(STACKS_EACH)), &set, 1,
		    PERIOD_NS);
}

/* A wait is a sample of its time, of its length and of its waker, and one in 20 is a stall. */
static void add_wait(struct maker *maker)
{
	struct profile *window = maker->window;
	uint32_t process = skewed(PROCESSES), index = skewed(WAIT_STACKS_EACH);
	uint32_t stack = make_stack(maker, process, index);
	uint32_t waker = make_stack(maker, process, WAIT_STACKS_EACH + index * 2 + lrand48() % 2);
	struct label_set set =
		make_labels(maker, process, lrand48() % workers_each(maker->host),
			    LABEL_STATE_BLOCKED, label_reason_names[index % 6], index % 2);
	struct label_set length = set, woken = set;
	int64_t length_ns = (int64_t)((1 + 3 * drand48()) * (double)(NS_PER_MS << index / 2));

	profile_add(window, stack, &set, 1, length_ns);
	woken.kind = SAMPLE_WAKER;
	woken.values[LABEL_WAKER_PID] = set.values[LABEL_PID];
	woken.values[LABEL_WAKER_COMM] = set.values[LABEL_COMM];
	profile_add(window, waker, &woken, 1, length_ns);
	length.kind = SAMPLE_LENGTH;
	length.length_class = length_class(length_ns);
	profile_add_sample(window,
			   &(struct profile_sample){ stack, profile_intern_labels(window, &length),
						     LENGTH_COUNT_ONE, length_ns, length_ns });
	if (lrand48() % 20)
		return;

	uint32_t labels = profile_intern_labels(window, &set);

	profile_add_stall(window, PROFILE_STALLS,
			  &(struct profile_stall){ profile_range(window)->start_unix_ns +
							   (uint64_t)(drand48() * 9 * NS_PER_S),
						   length_ns, lrand48() % 50000, stack, labels,
						   waker, labels });
}

static struct profile *make_window(const struct host *host, uint64_t index)
{
	static struct maker maker;

	maker = (struct maker){ host, .window = profile_new() };
	*profile_range(maker.window) = (struct profile_range){ NS_PER_S + index * WINDOW_NS,
							       WINDOW_NS, .period_ns = PERIOD_NS };
	for (uint64_t i = 0; i < host->cpus / 2 * (WINDOW_NS / PERIOD_NS); i++)
		add_cpu_sample(&maker, skewed(PROCESSES), 0);
	for (uint32_t i = 0; i < host->new_processes * 10; i++)
		add_cpu_sample(&maker, i / 10 % 4, 100000 + index * host->new_processes + i / 10);
	for (uint32_t i = 0; i < host->waits; i++)
		add_wait(&maker);
	for (uint32_t i = workers_each(host) * PROCESSES; i < host->threads; i++) {
		struct label_set set = make_labels(&maker, i % PROCESSES, i / PROCESSES,
						   LABEL_STATE_BLOCKED, "lock", true);
		/* One sleeper in a hundred wakes in each window. */
		int64_t awake_ns = lrand48() % 100 ? 0 : lrand48() % NS_PER_MS;

		profile_add(maker.window, make_stack(&maker, i % PROCESSES, mix(i) % 4), &set,
			    awake_ns != 0, (int64_t)WINDOW_NS - awake_ns);
	}
	return maker.window;
}

static struct store *open_and_tidy(const char *directory, uint64_t unix_ns)
{
	struct store_options options = {
		directory,    7 * 24 * HOUR_NS, MAX_DISK_BYTES,
		MEMORY_BYTES, ORIGIN_NS,        .origin_unix_ns = unix_ns
	};
	struct store *store = NULL;

	must(store_new(&options, &store) == 0);
	while (store_tidy(store, ORIGIN_NS))
		;
	return store;
}

static void make_hour(const struct host *host, const char *directory)
{
	struct store *store = open_and_tidy(directory, NS_PER_S);

	for (uint64_t i = 0; i < HOUR_NS / WINDOW_NS; i++) {
		scoped(profile) *window = make_window(host, i);
		uint64_t from_ns = ORIGIN_NS + i * WINDOW_NS;

		must(store_append(store, &(struct segment){ window, from_ns, from_ns + WINDOW_NS,
							    .slot = from_ns }) == 0);
		while (store_tidy(store, from_ns))
			;
	}
	store_free(store);
}

/* The SQL function later(head, nanoseconds). */
static void move_head(sqlite3_context *context, int count, sqlite3_value **values)
{
	const void *packed = sqlite3_value_blob(values[0]);
	uint64_t by_ns = sqlite3_value_int64(values[count - 1]);
	auto_buffer moved = { 0 };
	struct head head;

	must(head_unpack(wire_over(packed, sqlite3_value_bytes(values[0])), &head));
	head.from_ns += by_ns;
	head.to_ns += by_ns;
	head.range.start_unix_ns += by_ns;
	head_pack(&head, &moved);
	sqlite3_result_blob(context, moved.data, (int)moved.size, SQLITE_TRANSIENT);
}

static void copy_hour(const char *from, const char *directory, uint64_t start_unix_ns)
{
	static const char *const copies[] = {
		"INSERT INTO chapters SELECT id + ?1, state, later(head, ?2) FROM hour.chapters",
		"INSERT INTO names SELECT NULL, chapter + ?1, stream, data FROM hour.names",
		"INSERT INTO sums SELECT NULL, chapter + ?1, part, grain, data FROM hour.sums",
		("INSERT INTO windows SELECT NULL, chapter + ?1, later(head, ?2), runs, totals, running,"
		 " stalls, waiting, wakers, lengths FROM hour.windows"),
	};
	auto_free char *path = xasprintf("%s/" DATABASE_NAME, directory);
	char *attach = sqlite3_mprintf("ATTACH %Q AS hour", from);
	sqlite3 *database;

	must(sqlite3_open(path, &database) == SQLITE_OK && database_run(database, attach) == 0 &&
	     database_run(database, "PRAGMA synchronous = OFF") == 0);
	sqlite3_create_function(database, "later", 2, SQLITE_UTF8, NULL, move_head, NULL, NULL);

	int64_t last = database_number(database, "SELECT coalesce(max(id), 0) FROM chapters");

	for (size_t i = 0; i < COUNT_OF(copies); i++)
		must(database_run_with(database, copies[i], last,
				       (int64_t)(start_unix_ns - NS_PER_S)) == 0);
	sqlite3_close(database);
	sqlite3_free(attach);
}

/* The hour at one level, in a file of its own. */
struct version {
	char *path;
	uint64_t size_bytes;
};

static struct version save_version(const char *hour, unsigned level)
{
	struct version version = { .path = xasprintf("%s/level-%u", hour, level) };
	auto_free char *path = xasprintf("%s/" DATABASE_NAME, hour);
	char *copy = sqlite3_mprintf("VACUUM INTO %Q", version.path);
	sqlite3 *database;
	struct stat status;

	store_free(open_and_tidy(hour, NS_PER_S + HOUR_NS));
	must(sqlite3_open(path, &database) == SQLITE_OK && database_run(database, copy) == 0 &&
	     stat(version.path, &status) == 0);
	sqlite3_close(database);
	sqlite3_free(copy);
	version.size_bytes = status.st_size;
	return version;
}

static void age_hour(const char *hour, unsigned level)
{
	auto_free char *path = xasprintf("%s/" DATABASE_NAME, hour);
	chapter_list chapters = { 0 };
	sqlite3 *database;

	must(database_open(path, &database) == 0 && chapter_list_all(database, &chapters) == 0);
	array_foreach(chapter, &chapters) {
		scoped(rewrite) *rewrite = NULL;
		int r = database_run(database, "BEGIN")
				?: rewrite_new(database, chapter, level, 0, &rewrite);

		must(r == 0);
		while ((r = rewrite_step(rewrite)) > 0)
			;
		must(database_end(database, r) == 0);
	}
	array_free(&chapters);
	sqlite3_close(database);
}

/* Returns the level of each hour, newest first, and makes the @versions that they need. */
static unsigned *plan_levels(const struct host *host, const char *hour, struct version *versions)
{
	unsigned *plan = xcalloc(host->hours, sizeof(*plan));

	versions[0] = save_version(hour, 0);
	/* The store keeps an eighth free. */
	for (uint64_t size = host->hours * versions[0].size_bytes; size > MAX_DISK_BYTES / 8 * 7;) {
		uint32_t chosen = 0;

		for (uint32_t age = 1; age < host->hours; age++)
			if (level_priority(plan[age], (age + 1) * HOUR_NS) >
			    level_priority(plan[chosen], (chosen + 1) * HOUR_NS))
				chosen = age;

		unsigned level = ++plan[chosen];

		must(level < LEVEL_COUNT);
		if (!versions[level].path) {
			age_hour(hour, level);
			versions[level] = save_version(hour, level);
		}
		size += versions[level].size_bytes - versions[level - 1].size_bytes;
	}
	return plan;
}

/* Prints the Unix time at which the history ends, and then the level of each hour, newest first. */
int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	const struct host *host = &hosts[strcmp(argv[1], hosts[0].name) != 0];
	const char *directory = argv[2];
	auto_free char *hour = xasprintf("%s/hour", directory);
	struct version versions[LEVEL_COUNT] = { 0 };

	must(mkdir(hour, 0700) == 0);
	make_hour(host, hour);

	auto_free unsigned *plan = plan_levels(host, hour, versions);
	uint64_t end_unix_ns = clock_read_ns(CLOCK_REALTIME) / NS_PER_S * NS_PER_S;

	store_free(open_and_tidy(directory, 0));
	for (uint32_t age = host->hours; age--;)
		copy_hour(versions[plan[age]].path, directory, end_unix_ns - (age + 1) * HOUR_NS);
	/* The store has the last word, and sheds or drops whatever does not fit. */
	store_free(open_and_tidy(directory, end_unix_ns));
	printf("%llu", (unsigned long long)(end_unix_ns / NS_PER_S));
	for (uint32_t age = 0; age < host->hours; age++)
		printf(" %u", plan[age]);
	putchar('\n');
	for (size_t level = 0; level < LEVEL_COUNT; level++)
		free(versions[level].path);
	return 0;
}
