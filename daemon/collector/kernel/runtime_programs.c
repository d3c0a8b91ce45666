#include "collector/kernel/runtime_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>

#include "base/log.h"
#include "base/thread.h"
#include "collector/kernel/programs.h"

/* Gives a program the hook of the walking program that has been set as its target. */
static int take_targets_hook(struct bpf_program *entry, struct bpf_prog_load_opts *options,
			     long cookie)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);
	int r = bpf_obj_get_info_by_fd((int)options->attach_prog_fd, &info, &size);

	(void)entry, (void)cookie;
	options->attach_prog_fd = 0;
	options->attach_btf_id = info.attach_btf_id;
	return r;
}

/* To find the hook of a tp_btf program by its name, libbpf parses the kernel's BTF. That takes 10
 * MB, and longer than all the rest of a load. So the runtimes have a kind of section of their own.
 */
static void register_section(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = take_targets_hook);

	libbpf_register_prog_handler("dwell_tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP,
				     &options);
}

void runtime_programs_init(struct runtime_programs *programs, const struct walking_set *continuous)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_section);
	*programs = (struct runtime_programs){ .lock = PTHREAD_MUTEX_INITIALIZER,
					       .continuous = *continuous };
}

bool walker_map_is_scratch(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY &&
	       bpf_map__max_entries(map) % SOURCE_COUNT == 0;
}

int walker_map_make_slots(struct bpf_map *map, uint32_t slot_count)
{
	int r = bpf_map__set_type(map, BPF_MAP_TYPE_ARRAY);

	if (r < 0)
		return r;
	return bpf_map__set_max_entries(map, bpf_map__max_entries(map) / SOURCE_COUNT * slot_count);
}

/* One runtime, for one set. Each program is loaded from a copy of the runtime's object, so that
 * samples have it without waiting for the others. The set keeps the first copy for its maps. */
struct load {
	struct runtime_programs *programs;
	struct walking_set *set;
	enum runtime_id runtime;
	runtime_elf_fn *elf;
};

static const struct bpf_map *find_twin(const struct bpf_object *object, const struct bpf_map *map)
{
	return object ? bpf_object__find_map_by_name(object, bpf_map__name(map)) : NULL;
}

/* Returns the existing map that stands for @map, or NULL if it is to be a new one. */
static const struct bpf_map *find_shared_map(const struct load *load, const struct bpf_map *map)
{
	if (bpf_map__is_internal(map))
		return NULL;

	const struct bpf_map *twin = find_twin(load->set->object, map);

	if (!twin)
		twin = find_twin(load->set->runtimes[load->runtime].object, map);
	if (twin)
		return twin;
	twin = find_twin(load->programs->continuous.runtimes[load->runtime].object, map);
	return twin && !walker_map_is_scratch(twin) ? twin : NULL;
}

static int arrange_map(const struct load *load, struct bpf_map *map)
{
	const struct program_settings settings = *load->set->settings;
	const struct bpf_map *shared = find_shared_map(load, map);

	if (shared)
		return bpf_map__reuse_fd(map, bpf_map__fd(shared));
	if (strcmp(bpf_map__name(map), RUNTIME_SETTINGS_SECTION) == 0)
		return bpf_map__set_initial_value(map, &settings, sizeof(settings));
	if (load->set->slot_count && walker_map_is_scratch(map))
		return walker_map_make_slots(map, load->set->slot_count);
	return 0;
}

/* Returns the program of @object that @walking can call, ready to be loaded. */
static struct bpf_program *choose_entry(struct bpf_object *object,
					const struct bpf_program *walking)
{
	struct bpf_program *entry;

	bpf_object__for_each_program(entry, object)
		if (g_str_has_suffix(bpf_program__section_name(entry),
				     bpf_program__section_name(walking)))
			break;
	assert(entry);
	bpf_program__set_autoload(entry, true);
	bpf_program__set_expected_attach_type(entry, bpf_program__expected_attach_type(walking));
	if (bpf_program__type(entry) == BPF_PROG_TYPE_TRACING)
		bpf_program__set_attach_target(entry, bpf_program__fd(walking), NULL);
	return entry;
}

/* From then on the array holds the program, which goes with the set's object. */
static int install_entry(const struct load *load, struct bpf_object *object,
			 const struct walking_program *walking)
{
	struct bpf_program *entry = choose_entry(object, walking->program);
	struct bpf_map *map;
	int r;

	bpf_object__for_each_map(map, object) {
		r = arrange_map(load, map);
		if (r < 0)
			return r;
	}
	r = bpf_object__load(object);
	if (r < 0)
		return r;
	r = bpf_map_update_elem(bpf_map__fd(walking->runtimes), &(uint32_t){ load->runtime },
				&(int){ bpf_program__fd(entry) }, BPF_ANY);
	bpf_program__unload(entry);
	return r;
}

static void keep_object(const struct load *load, struct bpf_object *object)
{
	struct runtime_object kept = { .object = object };
	const struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		if (!find_shared_map(load, map))
			kept.map_bytes += programs_map_bytes(bpf_map__fd(map));
	load->programs->map_bytes += kept.map_bytes;
	load->set->runtimes[load->runtime] = kept;
}

static int load_for_program(const struct load *load, const struct walking_program *walking)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "dwell_r");
	size_t size_bytes;
	const void *bytes = load->elf(&size_bytes);
	struct bpf_object *object = bpf_object__open_mem(bytes, size_bytes, &options);

	if (!object)
		return -errno;

	int r = install_entry(load, object, walking);

	if (r == 0 && !load->set->runtimes[load->runtime].object)
		keep_object(load, object);
	else
		bpf_object__close(object);
	return r;
}

static int load_for_set(struct runtime_programs *programs, struct walking_set *set,
			enum runtime_id runtime, runtime_elf_fn *elf)
{
	const struct load load = { programs, set, runtime, elf };
	int r = 0;

	for (size_t i = 0; r == 0 && i < MAX_WALKING_PROGRAMS; i++)
		if (set->programs[i].program && bpf_program__fd(set->programs[i].program) >= 0)
			r = load_for_program(&load, &set->programs[i]);
	return r;
}

/* Without the runtime a capture still has its counts, and native stacks. */
static void load_for_capture(struct runtime_programs *programs, struct walking_set *set,
			     enum runtime_id runtime)
{
	int r = load_for_set(programs, set, runtime, programs->loaded[runtime]);

	if (r < 0)
		log_warning("cannot load a runtime's BPF programs for probes: %s; set "
			    "DWELL_BPF_LOG=1 to see the kernel's reasons",
			    strerror(-r));
}

int runtime_programs_load(struct runtime_programs *programs, enum runtime_id runtime,
			  runtime_elf_fn *elf)
{
	assert_may_wait();
	pthread_mutex_lock(&programs->lock);
	assert(!programs->loaded[runtime]);

	int r = load_for_set(programs, &programs->continuous, runtime, elf);

	if (r == 0) {
		programs->loaded[runtime] = elf;
		array_foreach(set, &programs->captures)
			load_for_capture(programs, *set, runtime);
	}
	pthread_mutex_unlock(&programs->lock);
	return r;
}

void runtime_programs_add_capture(struct runtime_programs *programs, struct walking_set *set)
{
	assert_may_wait();
	pthread_mutex_lock(&programs->lock);
	array_push(&programs->captures, set);
	for (enum runtime_id runtime = 0; runtime < RUNTIME_IDS; runtime++)
		if (programs->loaded[runtime])
			load_for_capture(programs, set, runtime);
	pthread_mutex_unlock(&programs->lock);
}

static void close_runtimes(struct runtime_programs *programs, struct walking_set *set)
{
	for (enum runtime_id runtime = 0; runtime < RUNTIME_IDS; runtime++) {
		programs->map_bytes -= set->runtimes[runtime].map_bytes;
		bpf_object__close(set->runtimes[runtime].object);
	}
}

void runtime_programs_remove_capture(struct runtime_programs *programs, struct walking_set *set)
{
	assert_may_wait();
	pthread_mutex_lock(&programs->lock);
	for (size_t i = 0; i < programs->captures.count; i++)
		if (programs->captures.items[i] == set)
			array_remove(&programs->captures, i, 1);
	close_runtimes(programs, set);
	pthread_mutex_unlock(&programs->lock);
}

void runtime_programs_clear(struct runtime_programs *programs)
{
	assert(!programs->captures.count);
	array_free(&programs->captures);
	close_runtimes(programs, &programs->continuous);
}
