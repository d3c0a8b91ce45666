#include "collector/probe/probe_programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <glib.h>
#include <pthread.h>

#include "base/memory.h"
#include "collector/probe/probe_links.h"
#include "dwell.skel.h"

static bool has_multi_links;

static void look_for_multi_links(void)
{
	struct btf *types = btf__load_vmlinux_btf();

	has_multi_links = types && btf__find_by_name_kind(types, "bpf_uprobe_multi_link",
							  BTF_KIND_STRUCT) > 0;
	btf__free(types);
}

static void choose_programs(struct probe_programs *programs, const struct targets *targets)
{
	struct dwell_bpf *bpf = programs->skeleton;
	struct bpf_program *const by_kind[] = { [SITE_TRACEPOINT] = bpf->progs.dwell_p_trace,
						[SITE_PAGE_FAULT] = bpf->progs.dwell_p_fault,
						[SITE_MARKER] = bpf->progs.dwell_p_enter,
						[SITE_FUNCTION] = bpf->progs.dwell_p_enter };
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(program, false);
	array_foreach(site, &targets->sites) {
		bpf_program__set_autoload(by_kind[site->kind], true);
		if (site->is_timed)
			bpf_program__set_autoload(bpf->progs.dwell_p_return, true);
	}
	if (!targets->files.count)
		return;
	bpf_program__set_autoload(bpf->progs.dwell_p_census, true);
	pthread_once(&once, look_for_multi_links);
	programs->has_multi_links = has_multi_links;
	if (programs->has_multi_links) {
		bpf_program__set_expected_attach_type(bpf->progs.dwell_p_enter, PROBE_ATTACH_MULTI);
		bpf_program__set_expected_attach_type(bpf->progs.dwell_p_return,
						      PROBE_ATTACH_MULTI);
	}
}

static bool is_shared(const struct bpf_map *map)
{
	return !bpf_map__is_internal(map) && !walker_map_is_scratch(map) &&
	       !g_str_has_prefix(bpf_map__name(map), PROBE_PROGRAMS_PREFIX);
}

static int arrange_map(struct bpf_map *map, const struct programs *shared, uint32_t slot_count)
{
	if (is_shared(map))
		return bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(shared->skeleton->obj,
									      bpf_map__name(map)));
	return walker_map_is_scratch(map) ? walker_map_make_slots(map, slot_count) : 0;
}

static int arrange_maps(struct probe_programs *programs, const struct programs *shared)
{
	struct dwell_bpf *bpf = programs->skeleton;
	uint32_t slot_count = programs->control->slot_count;
	struct bpf_map *map;

	bpf_map__set_max_entries(bpf->maps.dwell_p_slots, slot_count);
	bpf_map__set_max_entries(bpf->maps.dwell_p_even, programs->tally_capacity);
	bpf_map__set_max_entries(bpf->maps.dwell_p_odd, programs->tally_capacity);
	bpf_map__set_max_entries(bpf->maps.dwell_p_lost, programs->site_count);
	bpf_object__for_each_map(map, bpf->obj) {
		int r = arrange_map(map, shared, slot_count);

		if (r < 0)
			return r;
	}
	return 0;
}

static void claim_memory(struct probe_programs *programs, const struct programs *shared)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, programs->skeleton->obj) {
		const struct bpf_map *twin =
			bpf_object__find_map_by_name(shared->skeleton->obj, bpf_map__name(map));

		if (!twin || !is_shared(twin))
			programs->claimed_bytes += programs_map_bytes(bpf_map__fd(map));
	}
	memory_claim((ssize_t)programs->claimed_bytes);
}

static void add_runtimes(struct probe_programs *programs, struct runtime_programs *runtimes)
{
	struct dwell_bpf *bpf = programs->skeleton;

	programs->walking = (struct walking_set){
		.object = bpf->obj,
		.settings = &bpf->rodata->settings,
		.slot_count = programs->control->slot_count,
		.programs = { { bpf->progs.dwell_p_trace, bpf->maps.dwell_p_on_trace },
			      { bpf->progs.dwell_p_fault, bpf->maps.dwell_p_on_fault },
			      { bpf->progs.dwell_p_enter, bpf->maps.dwell_p_on_enter } },
	};
	programs->runtimes = runtimes;
	runtime_programs_add_capture(runtimes, &programs->walking);
}

/* Makes the maps readable here, and attaches the census if the capture needs one. */
static int open_maps(struct probe_programs *programs, const struct targets *targets)
{
	struct dwell_bpf *bpf = programs->skeleton;
	int r = map_views_add_array(&programs->views, bpf->maps.dwell_p_slots, &programs->slots);

	if (r < 0)
		return r;
	r = map_views_add_array(&programs->views, bpf->maps.dwell_p_lost, &programs->lost);
	if (r < 0 || !targets->files.count)
		return r;
	bpf->links.dwell_p_census = bpf_program__attach(bpf->progs.dwell_p_census);
	return bpf->links.dwell_p_census ? 0 : -errno;
}

int probe_programs_new(struct programs *shared, const struct targets *targets, uint64_t id,
		       struct probe_programs **out)
{
	scoped(probe_programs) *programs = xcalloc(1, sizeof(*programs));
	struct dwell_bpf *bpf = dwell_bpf__open();

	if (!bpf)
		return -errno;
	*programs = (struct probe_programs){ .skeleton = bpf,
					     .control = &bpf->bss->probe_control,
					     .tally_capacity = shared->counts.least_capacity,
					     .site_count = targets->sites.count };
	*programs->control =
		(struct probe_control){ .id = id,
					.cpu_count = shared->cpu_count,
					.slot_count = shared->cpu_count + PROBE_SPARE_SLOTS };
	bpf->rodata->settings = shared->skeleton->rodata->settings;
	bpf->rodata->settings.probe_cpu_count = shared->cpu_count;
	choose_programs(programs, targets);

	int r = arrange_maps(programs, shared);

	if (r < 0)
		return r;
	r = dwell_bpf__load(bpf);
	if (r < 0)
		return r;
	claim_memory(programs, shared);
	programs->control = &bpf->bss->probe_control;
	r = open_maps(programs, targets);
	if (r < 0)
		return r;
	add_runtimes(programs, &shared->runtimes);
	*out = take_ptr(programs);
	return 0;
}

void probe_programs_free(struct probe_programs *programs)
{
	if (!programs)
		return;
	if (programs->runtimes)
		runtime_programs_remove_capture(programs->runtimes, &programs->walking);
	map_views_clear(&programs->views);
	dwell_bpf__destroy(programs->skeleton);
	memory_claim(-(ssize_t)programs->claimed_bytes);
	free(programs);
}

struct probe_slot probe_programs_sum_cpus(const struct probe_programs *programs)
{
	struct probe_slot sum = { 0 };

	for (uint32_t cpu = 0; cpu < programs->control->cpu_count; cpu++) {
		sum.spent_ns += programs->slots[cpu].spent_ns;
		sum.traps += programs->slots[cpu].traps;
		sum.foreign_traps += programs->slots[cpu].foreign_traps;
		sum.new_tallies += programs->slots[cpu].new_tallies;
	}
	return sum;
}

uint64_t probe_programs_count_misses(const struct probe_programs *programs)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);
	int fd = bpf_program__fd(programs->skeleton->progs.dwell_p_trace);

	return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 ? info.recursion_misses : 0;
}

int probe_programs_take_census(const struct probe_programs *programs, struct census *census)
{
	auto_buffer output = { 0 };
	int r = programs_iterate(programs->skeleton->links.dwell_p_census, &output);
	size_t count = output.size / sizeof(struct census_record);

	census->records.count = 0;
	if (count)
		memcpy(array_extend(&census->records, count), output.data,
		       count * sizeof(struct census_record));
	return r;
}

void probe_programs_flip(struct probe_programs *programs)
{
	programs->control->active_tallies = !programs->control->active_tallies;
}

static struct probe_tally take_lost(struct probe_tally *lost)
{
#define TAKE(field) __atomic_exchange_n(&lost->field, 0, __ATOMIC_RELAXED)
	return (struct probe_tally){ TAKE(count), TAKE(returns), TAKE(self_ns), TAKE(total_ns),
				     TAKE(longest_ns) };
#undef TAKE
}

void probe_programs_drain(struct probe_programs *programs,
			  void (*handle)(void *context, const struct tally_key *key,
					 const struct tally_entry *entry),
			  void *context)
{
	const struct dwell_bpf *bpf = programs->skeleton;
	const struct bpf_map *idle =
		programs->control->active_tallies ? bpf->maps.dwell_p_even : bpf->maps.dwell_p_odd;
	struct map_drain drain = { .fd = bpf_map__fd(idle) };
	struct tally_key keys[MAP_DRAIN_BATCH];
	struct tally_entry entries[MAP_DRAIN_BATCH];

	for (uint32_t count; (count = map_drain_next(&drain, keys, entries));)
		for (uint32_t i = 0; i < count; i++)
			handle(context, &keys[i], &entries[i]);
	for (uint32_t site = 0; site < programs->site_count; site++) {
		struct tally_entry entry = { .tally = take_lost(&programs->lost[site]) };

		if (entry.tally.count || entry.tally.returns || entry.tally.self_ns)
			handle(context, &(struct tally_key){ .stack = LOSS_BEHIND, .site = site },
			       &entry);
	}
}
