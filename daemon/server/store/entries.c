#include "server/store/entries.h"

#include "profile/lengths.h"

enum {
	COLUMN_SITE,
	COLUMN_THREAD,
	COLUMN_CPU,
	COLUMN_CLASS,
	COLUMN_COUNT,
	COLUMN_FORM,
	COLUMN_WEIGHT,
	COLUMN_LONGEST,
	ENTRY_COLUMNS
};

enum weight_form {
	FORM_PLAIN,
	FORM_PERIODS, /* one for each of its count */
	FORM_DURATIONS,
};

enum {
	COLUMN_START,
	COLUMN_DURATION,
	COLUMN_RUNNABLE,
	COLUMN_SLEEPER,
	COLUMN_WAKER = COLUMN_SLEEPER + 3,
	STALL_COLUMNS = COLUMN_WAKER + 3
};

int entry_compare(const void *first, const void *second)
{
	const struct entry_key *a = first, *b = second;

	return compare_numbers(a->site, b->site)
		       ?: compare_numbers(a->thread, b->thread)
		       ?: compare_numbers(a->cpu, b->cpu)
		       ?: compare_numbers(a->length_class, b->length_class);
}

/* The longest wait of a class is close to its mean, and a lone wait is its mean. */
static uint64_t expected_longest_ns(const struct entry *entry)
{
	return entry->key.length_class && entry->count
		       ? entry->weight * LENGTH_COUNT_ONE / entry->count
		       : 0;
}

void entries_pack(const entry_list *entries, struct units units, struct buffer *packed)
{
	struct columns table = { 0 };
	struct entry_key before = { 0 };

	array_foreach(entry, entries) {
		const struct entry_key *key = &entry->key;
		uint64_t row[ENTRY_COLUMNS] = {
			[COLUMN_SITE] = key->site - before.site,
			[COLUMN_THREAD] = wire_fold((uint64_t)key->thread - before.thread),
			[COLUMN_CPU] = key->cpu,
			[COLUMN_CLASS] = key->length_class,
			[COLUMN_COUNT] = entry->count,
			[COLUMN_WEIGHT] = entry->weight,
			[COLUMN_LONGEST] =
				wire_fold(entry->longest_ns - expected_longest_ns(entry)),
		};

		if (entry->weight == entry->count * units.period_ns) {
			row[COLUMN_FORM] = FORM_PERIODS;
			row[COLUMN_WEIGHT] = 0;
		} else if (units.duration_ns && entry->weight % units.duration_ns == 0) {
			row[COLUMN_FORM] = FORM_DURATIONS;
			row[COLUMN_WEIGHT] /= units.duration_ns;
		}
		columns_add(&table, row, ENTRY_COLUMNS);
		before = *key;
	}
	columns_pack(&table, packed);
}

static bool is_within(const struct entry_key *key, struct bounds bounds)
{
	return key->site <= bounds.site && key->thread <= bounds.thread &&
	       key->length_class <= UINT16_MAX;
}

bool entries_unpack(struct wire packed, struct units units, struct bounds bounds,
		    entry_list *entries)
{
	struct columns_reader table;
	bool is_sound = columns_open(&table, packed);
	struct entry_key key = { 0 };

	if (bounds.is_coarse) {
		columns_skip(&table, COLUMN_THREAD);
		columns_skip(&table, COLUMN_CPU);
	}
	entries->count = 0;
	if (table.rows)
		array_extend(entries, table.rows);
	array_foreach(entry, entries) {
		uint64_t form = columns_get(&table, COLUMN_FORM);

		key.site += columns_get(&table, COLUMN_SITE);
		key.thread += wire_unfold(columns_get(&table, COLUMN_THREAD));
		key.cpu = columns_get(&table, COLUMN_CPU);
		key.length_class = columns_get(&table, COLUMN_CLASS);
		entry->key = key;
		entry->count = columns_get(&table, COLUMN_COUNT);
		entry->weight = columns_get(&table, COLUMN_WEIGHT);
		if (form == FORM_PERIODS)
			entry->weight = entry->count * units.period_ns;
		else if (form == FORM_DURATIONS)
			entry->weight *= units.duration_ns;
		entry->longest_ns = expected_longest_ns(entry) +
				    wire_unfold(columns_get(&table, COLUMN_LONGEST));
		is_sound &= key.site && is_within(&key, bounds) &&
			    (entry->count | entry->weight | entry->longest_ns) < ENTRY_MAX_FIGURE;
	}
	is_sound &= columns_are_spent(&table);
	buffer_clear(&table.text);
	return is_sound;
}

static int compare_starts(const void *a, const void *b)
{
	return compare_numbers(((const struct kept_stall *)a)->start_unix_ns,
			       ((const struct kept_stall *)b)->start_unix_ns);
}

void stalls_pack(stall_list *stalls, uint64_t origin_unix_ns, struct buffer *packed)
{
	struct columns table = { 0 };

	array_sort(stalls, compare_starts);
	array_foreach(stall, stalls) {
		const struct entry_key *sleeper = &stall->sleeper, *waker = &stall->waker;
		const uint64_t row[STALL_COLUMNS] = {
			wire_fold(stall->start_unix_ns - origin_unix_ns),
			stall->duration_ns,
			stall->runnable_ns,
			sleeper->site,
			sleeper->thread,
			sleeper->cpu,
			waker->site,
			waker->thread,
			waker->cpu,
		};

		columns_add(&table, row, STALL_COLUMNS);
		origin_unix_ns = stall->start_unix_ns;
	}
	columns_pack(&table, packed);
}

static struct entry_key get_party(struct columns_reader *table, size_t column)
{
	return (struct entry_key){ .site = columns_get(table, column),
				   .thread = columns_get(table, column + 1),
				   .cpu = columns_get(table, column + 2) };
}

bool stalls_unpack(struct wire packed, uint64_t origin_unix_ns, struct bounds bounds,
		   stall_list *stalls)
{
	struct columns_reader table;
	bool is_sound = columns_open(&table, packed);

	stalls->count = 0;
	for (size_t i = 0; i < table.rows; i++) {
		origin_unix_ns += wire_unfold(columns_get(&table, COLUMN_START));

		struct kept_stall stall = {
			.start_unix_ns = origin_unix_ns,
			.duration_ns = columns_get(&table, COLUMN_DURATION),
			.runnable_ns = columns_get(&table, COLUMN_RUNNABLE),
			.sleeper = get_party(&table, COLUMN_SLEEPER),
			.waker = get_party(&table, COLUMN_WAKER),
		};

		is_sound &= stall.sleeper.site && is_within(&stall.sleeper, bounds) &&
			    is_within(&stall.waker, bounds) &&
			    (stall.duration_ns | stall.runnable_ns) < ENTRY_MAX_FIGURE;
		array_push(stalls, stall);
	}
	is_sound &= columns_are_spent(&table);
	buffer_clear(&table.text);
	return is_sound;
}
