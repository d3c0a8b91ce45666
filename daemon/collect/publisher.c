#include "collect/publisher.h"

/* A process that has mapped one file in another's place, at an address of its own choice, may do so
 * again, and the kernel would learn of it too late. The host knows what was mapped at any moment.
 */
#define REPLACED_SETTLES_NS (5 * NS_PER_S)

static struct pool_mapping describe(const struct image *image, const struct mapping *mapping,
				    uint64_t now_ns)
{
	const struct module *module =
		mapping->origin ? loader_known_module(mapping->origin, image) : NULL;
	struct pool_mapping entry = {
		.start = mapping->start,
		.page_count = MIN((mapping->end - mapping->start) >> UNWIND_PAGE_SHIFT, UINT32_MAX),
		.table = mapping->origin ? POOL_TABLE_ON_HOST : POOL_TABLE_NONE,
	};

	if (!mapping->origin)
		entry.frame_bias =
			frame_generated(image->code_epoch, mapping->start) - mapping->start;
	if (!module || module->table_state != TABLE_LOADED ||
	    (module->table.word_count && !module->table_at) ||
	    (mapping->has_replaced_file && now_ns < mapping->since_ns + REPLACED_SETTLES_NS))
		return entry;
	entry.frame_bias = loader_frame_bias(mapping, module);
	entry.table = module->table_at ?: POOL_TABLE_NONE;
	return entry;
}

static void replace(struct publisher *publisher, struct image *image, struct image_code code)
{
	struct image_code *old = &image->published;

	if (code.at && programs_set_code(publisher->programs, &image->key, &code) < 0) {
		pool_retire(publisher->pool, code.at, code.count * POOL_MAPPING_WORDS);
		code.at = 0;
	}
	if (old->at && !code.at)
		programs_set_code(publisher->programs, &image->key, NULL);
	if (old->at)
		pool_retire(publisher->pool, old->at, old->count * POOL_MAPPING_WORDS);
	publisher->published_count += (code.at != 0) - (old->at != 0);
	*old = code;
	image->is_void_in_kernel = false;
}

/* An image that finds no room has no list, so all its walks go to the host. */
static void publish(struct publisher *publisher, struct image *image, uint64_t now_ns)
{
	const struct image_code *old = &image->published;
	ARRAY(struct pool_mapping) list = { 0 };

	if (!image->ended_ns && image->is_complete)
		array_foreach(mapping, &image->space->mappings)
			array_push(&list, describe(image, mapping, now_ns));

	struct image_code code = { .serial = ++publisher->last_serial, .count = list.count };
	uint32_t words = code.count * POOL_MAPPING_WORDS;

	if (!words || !old->at || old->count != code.count || image->is_void_in_kernel ||
	    memcmp(publisher->pool->words + old->at, list.items, words * sizeof(uint64_t)) != 0) {
		code.at = words ? pool_store(publisher->pool, POOL_HIGH, list.items, words) : 0;
		replace(publisher, image, code);
	}
	array_free(&list);
}

void publisher_update(struct publisher *publisher)
{
	uint64_t now_ns = clock_now_ns();

	array_foreach(image, &publisher->images->changed) {
		(*image)->is_changed = false;
		runtimes_examine(publisher->runtimes, *image);
		publish(publisher, *image, now_ns);
		image_drop(*image);
	}
	array_free(&publisher->images->changed);
}

void publisher_update_all(struct publisher *publisher)
{
	map_foreach(struct image *, image, &publisher->images->live_by_pid)
		images_note_change(publisher->images, *image);
	publisher_update(publisher);
}
