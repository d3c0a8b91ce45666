#include "process/modules.h"

#include <errno.h>
#include <xxhash.h>

#include "stack.h"

#define MODULE_IDLE_NS (60 * NS_PER_S)
#define TABLE_IDLE_NS (600 * NS_PER_S)
/* Use is noted once a window, so this must span two of them. */
#define TABLE_IDLE_WHEN_FULL_NS (25 * NS_PER_S)

enum {
	MODULE_IDS = 1 << FRAME_MODULE_BITS
};

void modules_init(struct modules *modules, struct pool *pool)
{
	*modules = (struct modules){ .pool = pool,
				     .by_id = MAP_OF(uint32_t, void *),
				     .by_key = MAP_OF(struct module_key, void *) };
}

/* Returns whether it was in the pool. */
static bool drop_table(struct modules *modules, struct module *module)
{
	bool was_in_pool = module->table_at;

	if (was_in_pool) {
		pool_retire(modules->pool, module->table_at, module->table.word_count);
	} else {
		modules->host_only_words -= module->table.word_count;
		free(module->table.words);
	}
	module->table = (struct unwind_table){ 0 };
	module->table_at = 0;
	module->table_state = TABLE_ABSENT;
	return was_in_pool;
}

static void remove_module(struct modules *modules, struct module *module)
{
	drop_table(modules, module);
	map_remove(&modules->by_id, &module->id);
	map_remove(&modules->by_key, &module->key);
	array_free(&module->open_files);
	array_free(&module->naming.unnamed);
	free(module->python);
	free(module->path);
	free(module->build_id);
	free(module);
}

void modules_clear(struct modules *modules)
{
	map_foreach(struct module *, module, &modules->by_id)
		remove_module(modules, *module);
	map_clear(&modules->by_id);
	map_clear(&modules->by_key);
}

struct module *modules_get(struct modules *modules, const char *path,
			   const struct object_info *info)
{
	struct module_key key = { .path_hash = XXH3_64bits(path, strlen(path)) };

	if (info)
		memcpy(key.fingerprint, info->fingerprint, sizeof(key.fingerprint));

	struct module *module = map_get_pointer(&modules->by_key, &key);

	if (module)
		return module_hold(module);
	do
		modules->last_id = modules->last_id % (MODULE_IDS - 1) + 1;
	while (map_get(&modules->by_id, &modules->last_id));

	module = xcalloc(1, sizeof(*module));
	*module = (struct module){ .key = key,
				   .id = modules->last_id,
				   .path = xstrdup(path),
				   .build_id = xstrdup(info ? info->build_id : ""),
				   .has_contents = info,
				   .table_state = info ? TABLE_ABSENT : TABLE_LOADED };
	if (info && info->python.version)
		module->python = xmemdup(&info->python, sizeof(info->python));
	map_put_pointer(&modules->by_id, &module->id, module);
	map_put_pointer(&modules->by_key, &key, module);
	return module_hold(module);
}

struct module *modules_find(const struct modules *modules, uint64_t frame)
{
	return map_get_pointer(&modules->by_id, &(uint32_t){ frame >> FRAME_OFFSET_BITS });
}

struct module *module_hold(struct module *module)
{
	module->holds++;
	return module;
}

void module_drop(struct module *module)
{
	if (module && !--module->holds)
		module->used_ns = clock_now_ns();
}

static void place_table(struct modules *modules, struct module *module)
{
	struct unwind_table *table = &module->table;

	if (module->table_at || !table->word_count)
		return;
	module->table_at = pool_store(modules->pool, POOL_LOW, table->words, table->word_count);
	if (!module->table_at)
		return;
	modules->host_only_words -= table->word_count;
	free(table->words);
	table->words = modules->pool->words + module->table_at;
}

int modules_set_table(struct modules *modules, struct module *module, struct unwind_table table)
{
	module->table = table;
	module->table_state = TABLE_LOADED;
	module->used_ns = clock_now_ns();
	modules->host_only_words += table.word_count;
	place_table(modules, module);
	if (modules->host_only_words <= modules->pool->word_count)
		return 0;
	drop_table(modules, module);
	return -ENOSPC;
}

bool modules_evict(struct modules *modules, uint64_t now_ns)
{
	const struct pool *pool = modules->pool;
	bool is_full = modules->host_only_words || pool->used_words > pool->word_count / 8 * 7;
	uint64_t table_idle_ns = is_full ? TABLE_IDLE_WHEN_FULL_NS : TABLE_IDLE_NS;
	bool has_evicted = false;

	map_foreach(struct module *, entry, &modules->by_id) {
		struct module *module = *entry;

		if (!module->holds && module->used_ns + MODULE_IDLE_NS < now_ns)
			remove_module(modules, module);
		else if (module->table.word_count && module->used_ns + table_idle_ns < now_ns)
			has_evicted |= drop_table(modules, module);
	}
	return has_evicted;
}

void modules_place_tables(struct modules *modules)
{
	if (modules->host_only_words)
		map_foreach(struct module *, module, &modules->by_id)
			place_table(modules, *module);
}
