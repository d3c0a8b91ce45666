#include "collector/process/tables.h"

#include <sys/param.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/holds.h"

#define REPLY_KEPT_NS (5 * NS_PER_S)
#define USE_HALF_LIFE_NS (10 * NS_PER_S)

/* In eighths of the pool's limit. The last is for what walks ask for until the next trim. */
enum {
	SHORT_EIGHTHS = 4,
	FILL_EIGHTHS = 6, /* parts that no walk has asked for stop here, and so does eviction */
	EVICT_EIGHTHS = 7,
};

enum {
	/* The worker leaves a quarter to the parts that were asked for, and any part fits that. */
	MIN_REPLY_BYTES = 4 * POOL_SEGMENT_BYTES
};

struct part {
	XXH128_hash_t hash;
	uint32_t at; /* 0 once it is evicted */
	uint32_t word_count;
	unsigned holds;
	double uses; /* by walks; older ones count for less */
};

void tables_init(struct tables *tables, struct pool *pool)
{
	*tables = (struct tables){ .pool = pool,
				   .loaded = MAP_OF(void *, void *),
				   .parts = MAP_OF(XXH128_hash_t, void *) };
}

void tables_clear(struct tables *tables)
{
	map_clear(&tables->loaded);
	map_clear(&tables->parts);
}

static size_t eighths_of_limit(const struct tables *tables, unsigned eighths)
{
	return pool_limit_words(tables->pool) / 8 * eighths;
}

static struct unwind_table words_of(const struct tables *tables, const struct part *part)
{
	return (struct unwind_table){ pool_words(tables->pool, part->at), part->word_count };
}

static bool has_words(const struct tables *tables, const struct part *part,
		      const struct unwind_table *words)
{
	return part->word_count == words->word_count &&
	       memcmp(words_of(tables, part).words, words->words,
		      words->word_count * sizeof(uint64_t)) == 0;
}

/* Returns the part with these @words, held. If there is none it stores one, or returns NULL. */
static struct part *get_part(struct tables *tables, const struct unwind_table *words,
			     bool is_asked_for)
{
	XXH128_hash_t hash = XXH3_128bits(words->words, words->word_count * sizeof(uint64_t));
	struct part *part;

	/* A file can be made to have another's hash. */
	while ((part = map_get_pointer(&tables->parts, &hash)) && !has_words(tables, part, words))
		hash.low64++;
	if (part) {
		part->holds++;
		return part;
	}
	if (!is_asked_for &&
	    tables->pool->live_words + words->word_count > eighths_of_limit(tables, FILL_EIGHTHS))
		return NULL;

	uint32_t at = pool_store(tables->pool, words->words, words->word_count);

	if (!at) {
		tables->is_starved |= is_asked_for;
		return NULL;
	}
	part = xmemdup(&(struct part){ hash, at, words->word_count, .holds = 1 }, sizeof(*part));
	map_put_pointer(&tables->parts, &hash, part);
	return part;
}

static void evict_part(struct tables *tables, struct part *part)
{
	pool_retire(tables->pool, part->at, part->word_count);
	map_remove(&tables->parts, &part->hash);
	part->at = 0;
}

static void drop_part(struct tables *tables, struct part *part)
{
	if (!part || !holds_release(&part->holds))
		return;
	if (part->at)
		evict_part(tables, part);
	free(part);
}

static uint32_t directory_words(const struct table *table)
{
	return UNWIND_DIRECTORY_HEADER_WORDS + table->parts.count;
}

/* A program may be reading the entry, and must then find the part's words in place. */
static void set_entry(struct tables *tables, struct table *table, size_t index, uint64_t entry)
{
	size_t word = UNWIND_DIRECTORY_HEADER_WORDS + index;

	table->directory[word] = entry;
	if (table->at)
		__atomic_store_n(pool_words(tables->pool, table->at) + word, entry,
				 __ATOMIC_RELEASE);
}

static bool is_absent(const struct table *table, size_t index)
{
	return table->directory[UNWIND_DIRECTORY_HEADER_WORDS + index] == UNWIND_PART_ABSENT;
}

/* Copies an absent part from the reply to the pool. Returns false if that has no room for it. */
static bool take_from_reply(struct tables *tables, struct table *table, size_t index,
			    bool is_asked_for)
{
	uint64_t offset = (uint64_t)(table->first_part + index) << UNWIND_PART_SHIFT;
	struct unwind_table words;

	if (!table->reply.word_count || !unwinder_find_part(&table->reply, offset, &words))
		return true;
	if (!words.word_count) {
		set_entry(tables, table, index, UNWIND_PART_NONE);
		return true;
	}

	struct part *part = get_part(tables, &words, is_asked_for);

	if (!part)
		return false;
	table->parts.items[index] = part;
	set_entry(tables, table, index, part->at);
	return true;
}

static void set_reply(struct tables *tables, struct table *table, struct unwind_table reply)
{
	tables->reply_bytes += (reply.word_count - table->reply.word_count) * sizeof(uint64_t);
	free(table->reply.words);
	table->reply = reply;
	table->replied_ns = clock_now_ns();
}

static void store_directory(struct tables *tables, struct table *table)
{
	table->at = pool_store(tables->pool, table->directory, directory_words(table));
	tables->is_starved |= !table->at;
}

static void create_directory(struct tables *tables, struct table *table)
{
	struct unwind_directory header = unwinder_read_directory(&table->reply);

	table->is_loaded = true;
	if (!header.part_count)
		return;
	table->first_part = header.first_part;
	array_extend(&table->parts, header.part_count);
	table->directory = xcalloc(directory_words(table), sizeof(uint64_t));
	memcpy(table->directory, &header, sizeof(header));
	for (size_t i = 0; i < header.part_count; i++)
		set_entry(tables, table, i, UNWIND_PART_ABSENT);
	store_directory(tables, table);
	map_put_pointer(&tables->loaded, &table, table);
}

void table_load(struct tables *tables, struct table *table, struct unwind_table reply)
{
	bool has_taken_all = true;

	set_reply(tables, table, reply);
	if (!table->is_loaded)
		create_directory(tables, table);
	for (size_t i = 0; i < table->parts.count; i++)
		if (is_absent(table, i))
			has_taken_all &= take_from_reply(tables, table, i, false);
	if (has_taken_all)
		set_reply(tables, table, (struct unwind_table){ 0 });
}

void table_unload(struct tables *tables, struct table *table)
{
	if (table->at) {
		pool_retire(tables->pool, table->at, directory_words(table));
		tables->needs_lists = true;
	}
	array_foreach(part, &table->parts)
		drop_part(tables, *part);
	array_free(&table->parts);
	set_reply(tables, table, (struct unwind_table){ 0 });
	free(table->directory);
	map_remove(&tables->loaded, &table);
	*table = (struct table){ 0 };
}

/* Is past the parts if the table does not cover @offset. */
static size_t index_of(const struct table *table, uint64_t offset)
{
	return (offset >> UNWIND_PART_SHIFT) - table->first_part;
}

bool table_find_rule(struct tables *tables, struct table *table, uint64_t offset,
		     struct unwind_rule *rule)
{
	size_t index = index_of(table, offset);
	struct unwind_table words = { 0 };

	*rule = (struct unwind_rule){ 0 };
	if (index >= table->parts.count)
		return table->is_loaded;
	if (is_absent(table, index) && !take_from_reply(tables, table, index, true)) {
		*rule = unwinder_find_rule(&table->reply, offset);
		return true;
	}

	struct part *part = table->parts.items[index];

	if (part) {
		part->uses++;
		words = words_of(tables, part);
	}
	*rule = unwinder_search_part(&words, offset);
	return !is_absent(table, index);
}

void table_note_use(const struct table *table, uint64_t offset, uint64_t walk_count)
{
	size_t index = index_of(table, offset);

	if (index < table->parts.count && table->parts.items[index])
		table->parts.items[index]->uses += (double)walk_count;
}

bool tables_are_short(const struct tables *tables)
{
	return tables->pool->live_words > eighths_of_limit(tables, SHORT_EIGHTHS);
}

size_t tables_reply_limit_bytes(const struct tables *tables)
{
	return MAX(pool_limit_words(tables->pool) * sizeof(uint64_t) / 2, MIN_REPLY_BYTES);
}

static struct table *find_oldest_reply(const struct tables *tables)
{
	struct table *oldest = NULL;

	map_foreach(struct table *, table, &tables->loaded)
		if ((*table)->reply.word_count &&
		    (!oldest || (*table)->replied_ns < oldest->replied_ns))
			oldest = *table;
	return oldest;
}

void tables_tidy(struct tables *tables, uint64_t now_ns)
{
	while (tables->reply_bytes) {
		struct table *oldest = find_oldest_reply(tables);

		if (tables->reply_bytes <= tables_reply_limit_bytes(tables) &&
		    now_ns < oldest->replied_ns + REPLY_KEPT_NS)
			return;
		set_reply(tables, oldest, (struct unwind_table){ 0 });
	}
}

static bool must_evict(const struct tables *tables)
{
	return tables->is_starved ||
	       tables->pool->live_words > eighths_of_limit(tables, EVICT_EIGHTHS);
}

bool tables_need_trim(const struct tables *tables)
{
	return (must_evict(tables) && tables->parts.count) ||
	       tables->pool->retired_words > POOL_SEGMENT_WORDS / 2;
}

static void age_uses(struct tables *tables, uint64_t now_ns)
{
	if (now_ns < tables->aged_ns + USE_HALF_LIFE_NS)
		return;
	tables->aged_ns = now_ns;
	map_foreach(struct part *, part, &tables->parts)
		(*part)->uses /= 2;
}

/* Of equals, the one nearest to the end goes first, which lets the pool shrink. */
static int compare_uses(const void *left, const void *right)
{
	const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;

	return compare_numbers(a->uses, b->uses) ?: compare_numbers(b->at, a->at);
}

static void evict_least_used(struct tables *tables)
{
	const struct pool *pool = tables->pool;
	/* A pool that is far from full can still lack a gap that is wide enough. */
	size_t kept_words = MIN(eighths_of_limit(tables, FILL_EIGHTHS), pool->live_words / 8 * 7);
	ARRAY(struct part *) parts = { 0 };

	map_foreach(struct part *, part, &tables->parts)
		array_push(&parts, *part);
	array_sort(&parts, compare_uses);
	for (size_t i = 0; i < parts.count && pool->live_words > kept_words; i++)
		evict_part(tables, parts.items[i]);
	array_free(&parts);
}

/* Returns whether the pool wanted these words elsewhere. */
static bool move_words(struct pool *pool, uint32_t *at, uint32_t count)
{
	uint32_t old_at = *at;

	if (!pool_wants_moved(pool, old_at, count))
		return false;
	*at = pool_store(pool, pool_words(pool, old_at), count);
	pool_retire(pool, old_at, count);
	return true;
}

/* Follows the parts that have moved, and lets go of those that were evicted. */
static void update_entries(struct tables *tables, struct table *table)
{
	for (size_t i = 0; i < table->parts.count; i++) {
		struct part *part = table->parts.items[i];

		if (!part)
			continue;
		set_entry(tables, table, i, part->at ?: UNWIND_PART_ABSENT);
		if (!part->at)
			drop_part(tables, take_ptr(table->parts.items[i]));
	}
}

static void place_directory(struct tables *tables, struct table *table)
{
	if (table->at) {
		tables->needs_lists |= move_words(tables->pool, &table->at, directory_words(table));
		return;
	}
	store_directory(tables, table);
	tables->needs_lists |= table->at != 0;
}

bool tables_trim(struct tables *tables, uint64_t now_ns)
{
	bool has_changed = must_evict(tables);

	age_uses(tables, now_ns);
	if (has_changed)
		evict_least_used(tables);
	tables->is_starved = false;
	if (pool_wants_to_shrink(tables->pool))
		map_foreach(struct part *, part, &tables->parts)
			has_changed |= move_words(tables->pool, &(*part)->at, (*part)->word_count);
	map_foreach(struct table *, table, &tables->loaded) {
		if (has_changed)
			update_entries(tables, *table);
		place_directory(tables, *table);
	}
	map_shrink(&tables->parts);

	bool needs_lists = tables->needs_lists;

	tables->needs_lists = false;
	return needs_lists;
}
