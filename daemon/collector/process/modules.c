#include "collector/process/modules.h"

#include <xxhash.h>

#include "abi/stack.h"
#include "base/holds.h"

#define MODULE_IDLE_NS (60 * NS_PER_S)
#define TABLE_IDLE_NS (600 * NS_PER_S)

enum {
	MODULE_IDS = 1 << FRAME_MODULE_BITS
};

void modules_init(struct modules *modules, struct tables *tables)
{
	*modules = (struct modules){ .tables = tables,
				     .by_id = MAP_OF(uint32_t, void *),
				     .by_key = MAP_OF(struct module_key, void *) };
}

static void remove_module(struct modules *modules, struct module *module)
{
	if (module->has_contents && module->table.is_loaded)
		table_unload(modules->tables, &module->table);
	array_free(&module->loading.wanted);
	map_remove(&modules->by_id, &module->id);
	map_remove(&modules->by_key, &module->key);
	array_free(&module->open_files);
	array_free(&module->naming.unnamed);
	free(module->runtime);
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
			   const struct object_info *info, uint64_t inode_hash)
{
	struct module_key key = { .path_hash = XXH3_64bits(path, strlen(path)) };

	if (info)
		memcpy(key.fingerprint, info->fingerprint, sizeof(key.fingerprint));
	if (info && info->is_sampled)
		key.inode_hash = inode_hash;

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
				   .table.is_loaded = !info };
	if (info && info->runtime.runtime != RUNTIME_NONE && info->runtime.runtime < RUNTIME_IDS)
		module->runtime = xmemdup(&info->runtime, sizeof(info->runtime));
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
	if (module && holds_release(&module->holds))
		module->used_ns = clock_now_ns();
}

void modules_note_walks(const struct modules *modules, const __u64 *frames, size_t count,
			uint64_t walk_count)
{
	if (!tables_are_short(modules->tables))
		return;
	for (size_t i = 0; i < count; i++) {
		const struct module *module = modules_find(modules, frames[i]);

		if (module)
			table_note_use(&module->table, frames[i] & FRAME_OFFSET_MASK, walk_count);
	}
}

void modules_evict(struct modules *modules, uint64_t now_ns)
{
	map_foreach(struct module *, entry, &modules->by_id) {
		struct module *module = *entry;

		if (!module->holds && module->used_ns + MODULE_IDLE_NS < now_ns)
			remove_module(modules, module);
		else if (module->table.parts.count && module->used_ns + TABLE_IDLE_NS < now_ns)
			table_unload(modules->tables, &module->table);
	}
}
