#include "collector/walk/publisher.h"

#include "collector/runtimes/python/python.h"

/* A process that has mapped one file in another's place, at an address of its own choice, may do so
 * again, and the kernel would learn of it too late. User space knows what was mapped when. */
#define REPLACED_SETTLES_NS (5 * NS_PER_S)

static struct pool_mapping describe(const struct process *process, const struct mapping *mapping,
				    uint64_t now_ns)
{
	const struct module *module =
		mapping->origin ? loader_known_module(mapping->origin, process) : NULL;
	struct pool_mapping entry = {
		.start = mapping->start,
		.page_count = MIN((mapping->end - mapping->start) >> UNWIND_PAGE_SHIFT, UINT32_MAX),
		.table = mapping->origin ? POOL_TABLE_IN_USERSPACE : POOL_TABLE_NONE,
	};

	if (!mapping->origin)
		entry.frame_bias =
			frame_generated(process->code_epoch, mapping->start) - mapping->start;
	if (!module || !module->table.is_loaded ||
	    (module->table.parts.count && !module->table.at) ||
	    (mapping->has_replaced_file && now_ns < mapping->since_ns + REPLACED_SETTLES_NS))
		return entry;
	entry.frame_bias = loader_frame_bias(mapping, module);
	entry.table = module->table.at ?: POOL_TABLE_NONE;
	return entry;
}

static uint32_t count_words(const struct process_code *code)
{
	return code->count * POOL_MAPPING_WORDS + (code->python_at ? PYTHON_PROCESS_WORDS : 0);
}

static void replace(struct publisher *publisher, struct process *process, struct process_code code)
{
	struct process_code *old = &process->published;

	if (code.at && programs_set_code(publisher->programs, &process->key, &code) < 0) {
		pool_retire(publisher->pool, code.at, count_words(&code));
		code.at = 0;
	}
	if (old->at && !code.at)
		programs_set_code(publisher->programs, &process->key, NULL);
	if (old->at)
		pool_retire(publisher->pool, old->at, count_words(old));
	publisher->published_count += (code.at != 0) - (old->at != 0);
	*old = code;
	process->is_void_in_kernel = false;
}

/* A process that finds no room has no list, so all its walks go to user space. */
static void publish(struct publisher *publisher, struct process *process, uint64_t now_ns)
{
	const struct process_code *old = &process->published;
	struct process_code code = { .serial = ++publisher->last_serial };
	struct python_process python;
	auto_buffer list = { 0 };
	bool has_python = false;

	if (!process->ended_ns && process->is_complete) {
		array_foreach(mapping, &process->space->mappings) {
			struct pool_mapping entry = describe(process, mapping, now_ns);

			buffer_append(&list, &entry, sizeof(entry));
			code.count++;
		}
		has_python = python_find_process(process->space, process, &python);
	}
	if (has_python)
		buffer_append(&list, &python, sizeof(python));

	uint32_t words = list.size / sizeof(uint64_t);

	if (words && old->at && old->count == code.count && count_words(old) == words &&
	    !process->is_void_in_kernel && !pool_wants_moved(publisher->pool, old->at, words) &&
	    memcmp(pool_words(publisher->pool, old->at), list.data, list.size) == 0)
		return;
	code.at = words ? pool_store(publisher->pool, list.data, words) : 0;
	code.python_at = has_python ? code.at + code.count * POOL_MAPPING_WORDS : 0;
	replace(publisher, process, code);
}

void publisher_update(struct publisher *publisher)
{
	uint64_t now_ns = clock_now_ns();

	array_foreach(process, &publisher->processes->changed) {
		(*process)->is_changed = false;
		runtimes_examine(publisher->runtimes, *process);
		publish(publisher, *process, now_ns);
		process_drop(*process);
	}
	array_free(&publisher->processes->changed);
}

void publisher_update_all(struct publisher *publisher)
{
	map_foreach(struct process *, process, &publisher->processes->live_by_pid)
		processes_note_change(publisher->processes, *process);
	publisher_update(publisher);
}
