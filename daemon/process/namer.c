#include "process/namer.h"

#include <errno.h>

#include "stack.h"

/* A download that takes long should still show in profiles soon after it is done. */
#define NAMES_RETRY_MAX_NS (8 * NS_PER_S)

struct name_job {
	struct job job;
	struct namer *namer;
	struct file *file;
	ARRAY(uint64_t) offsets;
	struct object_names *names;
};

void namer_init(struct namer *namer, struct files *files, struct atoms *atoms)
{
	*namer = (struct namer){ .files = files,
				 .atoms = atoms,
				 .frames = MAP_OF(uint64_t, struct frame_name) };
}

void namer_clear(struct namer *namer)
{
	map_clear(&namer->frames);
}

static void drop_lines(struct namer *namer, struct object_place *place)
{
	for (size_t i = 0; i < place->line_count; i++) {
		atom_drop(place->lines[i].name);
		atom_drop(place->lines[i].system_name);
		atom_drop(place->lines[i].file);
	}
	namer->lines_bytes -= place->line_count * sizeof(*place->lines);
	free((void *)place->lines);
}

static void set_place(struct namer *namer, struct frame_name *name,
		      const struct object_place *place)
{
	struct object_line *lines =
		place->line_count ? xmemdup(place->lines, place->line_count * sizeof(*lines))
				  : NULL;

	for (size_t i = 0; i < place->line_count; i++) {
		lines[i].name = atom_get(namer->atoms, lines[i].name);
		lines[i].system_name = atom_get(namer->atoms, lines[i].system_name);
		lines[i].file = atom_get(namer->atoms, lines[i].file);
	}
	drop_lines(namer, &name->place);
	namer->lines_bytes += place->line_count * sizeof(*lines);
	name->place = *place;
	name->place.lines = lines;
}

void namer_hold(struct namer *namer, uint64_t frame)
{
	struct frame_name *name = map_get(&namer->frames, &frame);
	uint64_t offset = frame & FRAME_OFFSET_MASK;

	if (!name) {
		struct module *module = modules_find(namer->files->modules, frame);

		name = map_put(&namer->frames, &frame, NULL);
		name->place.address = name->place.function_start = offset;
		if (module) {
			name->module = module_hold(module);
			if (module->has_contents)
				array_push(&module->unnamed, offset);
		}
	}
	name->holds++;
}

void namer_drop(struct namer *namer, uint64_t frame)
{
	struct frame_name *name = map_get(&namer->frames, &frame);

	if (--name->holds)
		return;
	drop_lines(namer, &name->place);
	module_drop(name->module);
	map_remove(&namer->frames, &frame);
}

const struct frame_name *namer_find(const struct namer *namer, uint64_t frame)
{
	const struct frame_name *name = map_get(&namer->frames, &frame);

	return name && name->module ? name : NULL;
}

size_t namer_size_bytes(const struct namer *namer)
{
	return map_size_bytes(&namer->frames) + namer->lines_bytes + namer->atoms->size_bytes;
}

void namer_shrink(struct namer *namer)
{
	map_shrink(&namer->frames);
	map_shrink(&namer->atoms->by_hash);
}

static int compare_offsets(const void *a, const void *b)
{
	return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int ask(struct job *base)
{
	struct name_job *job = (struct name_job *)base;
	size_t count = 0;

	array_sort(&job->offsets, compare_offsets);
	array_foreach(offset, &job->offsets)
		if (!count || job->offsets.items[count - 1] != *offset)
			job->offsets.items[count++] = *offset;
	job->offsets.count = count;
	return objects_name(job->namer->files->objects, &job->file->source, &job->file->info,
			    job->offsets.items, count, &job->names);
}

static void set_owed_rounds(struct namer *namer, struct module *module, unsigned rounds)
{
	namer->owing_modules += (rounds > 0) - (module->owed_rounds > 0);
	module->owed_rounds = rounds;
}

static void start_round(struct namer *namer, struct module *module);

static void answered(struct job *base, int result)
{
	auto_free struct name_job *job = (struct name_job *)base;
	scoped(object_names) *names = job->names;
	struct namer *namer = job->namer;
	struct module *module = job->file->module;
	bool is_provisional = result == 0 ? names->is_provisional : result != -ENOEXEC;

	for (size_t i = 0; i < job->offsets.count; i++) {
		uint64_t frame = (uint64_t)module->id << FRAME_OFFSET_BITS | job->offsets.items[i];
		struct frame_name *name = map_get(&namer->frames, &frame);

		if (name && result == 0)
			set_place(namer, name, &names->places[i]);
		if (name)
			name->is_provisional = is_provisional;
	}
	namer->files->failures += result < 0;
	if (is_provisional && result == 0)
		module->names_retry.delay_ns =
			MIN(module->names_retry.delay_ns, NAMES_RETRY_MAX_NS / 2);
	if (is_provisional)
		backoff_fail(&module->names_retry);
	module->has_provisional |= is_provisional;
	module->has_failed_naming = is_provisional && result < 0;
	module->is_naming = false;
	array_free(&job->offsets);
	file_drop(job->file);
	set_owed_rounds(namer, module, module->owed_rounds > 1 && result == 0);
	if (module->owed_rounds)
		start_round(namer, module);
}

/* The frames of a module that has no open file are named if it is ever opened again. */
static bool can_name(const struct module *module)
{
	return module->unnamed.count && module->open_files.count;
}

static void start_round(struct namer *namer, struct module *module)
{
	struct name_job job = { .job = { .run = ask, .done = answered }, .namer = namer };

	if (!can_name(module)) {
		set_owed_rounds(namer, module, 0);
		return;
	}
	/* The latest is the least likely to have changed on the disk. */
	job.file = file_hold(module->open_files.items[module->open_files.count - 1]);
	job.offsets.count = job.offsets.capacity = module->unnamed.count;
	job.offsets.items = take_ptr(module->unnamed.items);
	array_free(&module->unnamed);
	module->is_naming = true;
	module->is_closing = false;
	jobs_submit(namer->files->jobs, xmemdup(&job, sizeof(job)));
}

void namer_flush(struct namer *namer)
{
	map_foreach(struct module *, entry, &namer->files->modules->by_id) {
		struct module *module = *entry;

		/* A file that hangs its worker must not hold up every window. */
		if (module->has_failed_naming)
			continue;
		set_owed_rounds(namer, module, module->is_naming + can_name(module));
		if (!module->is_naming)
			start_round(namer, module);
	}
}

bool namer_is_busy(const struct namer *namer)
{
	return namer->owing_modules;
}

static void queue_provisional(struct namer *namer, struct module *module)
{
	module->has_provisional = false;
	map_foreach(struct frame_name, name, &namer->frames) {
		uint64_t frame = *(const uint64_t *)map_key(&namer->frames, name);

		if (name->module == module && name->is_provisional)
			array_push(&module->unnamed, frame & FRAME_OFFSET_MASK);
	}
}

void namer_tidy(struct namer *namer)
{
	map_foreach(struct module *, entry, &namer->files->modules->by_id) {
		struct module *module = *entry;
		bool is_retry_due = (module->has_provisional || module->has_failed_naming) &&
				    !backoff_is_waiting(&module->names_retry);

		if (module->is_naming || !module->open_files.count)
			continue;
		if (is_retry_due && module->has_provisional)
			queue_provisional(namer, module);
		if (is_retry_due || module->is_closing)
			start_round(namer, module);
	}
}
