#include "collector/walk/publisher.h"

#include "collector/runtimes/python/python.h"

/* A process that has mapped one file in another's place, at an address of its own choice, may do so
 * again, and the kernel would learn of it too late. The host knows what was mapped when. */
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
	if (!module || !module->table.is_loaded ||
	    (module->table.parts.count && !module->table.at) ||
	    (mapping->has_replaced_file && now_ns < mapping->since_ns + REPLACED_SETTLES_NS))
		return entry;
	entry.frame_bias = loader_frame_bias(mapping, module);
	entry.table = module->table.at ?: POOL_TABLE_NONE;
	return entry;
}

static uint32_t count_words(const struct image_code *code)
{
	return code->count * POOL_MAPPING_WORDS + (code->python_at ? PYTHON_PROCESS_WORDS : 0);
}

static void replace(struct publisher *publisher, struct image *image, struct image_code code)
{
	struct image_code *old = &image->published;

	if (code.at && programs_set_code(publisher->programs, &image->key, &code) < 0) {
		pool_retire(publisher->pool, code.at, count_words(&code));
		code.at = 0;
	}
	if (old->at && !code.at)
		programs_set_code(publisher->programs, &image->key, NULL);
	if (old->at)
		pool_retire(publisher->pool, old->at, count_words(old));
	publisher->published_count += (code.at != 0) - (old->at != 0);
	*old = code;
	image->is_void_in_kernel = false;
}

/* An image that finds no room has no list, so all its walks go to the host. */
static void publish(struct publisher *publisher, struct image *image, uint64_t now_ns)
{
	const struct image_code *old = &image->published;
	struct image_code code = { .serial = ++publisher->last_serial };
	struct python_process python;
	auto_buffer list = { 0 };
	bool has_python = false;

	if (!image->ended_ns && image->is_complete) {
		array_foreach(mapping, &image->space->mappings) {
			struct pool_mapping entry = describe(image, mapping, now_ns);

			buffer_append(&list, &entry, sizeof(entry));
			code.count++;
		}
		has_python = python_find_process(image->space, image, &python);
	}
	if (has_python)
		buffer_append(&list, &python, sizeof(python));

	uint32_t words = list.size / sizeof(uint64_t);

	if (words && old->at && old->count == code.count && count_words(old) == words &&
	    !image->is_void_in_kernel && !pool_wants_moved(publisher->pool, old->at, words) &&
	    memcmp(pool_words(publisher->pool, old->at), list.data, list.size) == 0)
		return;
	code.at = words ? pool_store(publisher->pool, list.data, words) : 0;
	code.python_at = has_python ? code.at + code.count * POOL_MAPPING_WORDS : 0;
	replace(publisher, image, code);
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
