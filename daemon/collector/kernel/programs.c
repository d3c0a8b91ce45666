/* Sizing, loading and attaching. Reading the maps is in programs_read.c. */
#include "collector/kernel/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/kernel/resume_hook.h"
#include "collector/kernel/ring.h"
#include "dwell.skel.h"

enum {
	/* With the kernel's own overhead for an entry and its bucket. */
	COUNT_ENTRY_BYTES = sizeof(struct sample_key) + sizeof(struct weights) + 64,
	/* What a CPU may add in a second, beside its samples, at the default budget. */
	WAITS_PER_SECOND = 1000,
	/* Lets the collector wait 100 ms for a CPU while every sample is a snapshot of 16 KB. */
	RING_BYTES_PER_HZ = 2 * (16 << 10) / 10,
	/* While a browser or a build starts, every wait and wake-up is a snapshot too, and the
	 * collector competes for a CPU with all those threads. */
	START_RING_BYTES = 8 << 20,
};

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
	return MAX(low, MIN(value, high));
}

/* The maps take a quarter of --max-memory at most, and far less with few CPUs. */
static void choose_sizes(struct programs *programs, const struct collector_options *options)
{
	uint64_t share_bytes = MIN(options->max_memory_bytes / 16, UINT64_C(1) << 30);
	uint64_t least_ring_bytes = clamp(share_bytes / 2, 2 << 20, START_RING_BYTES);
	uint64_t per_second =
		(uint64_t)programs->cpu_count * (options->frequency_hz + WAITS_PER_SECOND);
	struct counts *counts = &programs->counts;

	programs->ring.size_bytes = power_of_two_at_most(
		clamp(programs->cpu_count *
			      MAX(1 << 20, (uint64_t)options->frequency_hz * RING_BYTES_PER_HZ),
		      least_ring_bytes, share_bytes));
	counts->most_capacity = MAX(4096, share_bytes / 2 / COUNT_ENTRY_BYTES);
	counts->least_capacity = clamp(3 * per_second, 4096, counts->most_capacity);
	programs->count_capacity_ns = counts->least_capacity * NS_PER_S / per_second;
	programs->process_capacity = share_bytes / 1024;
	programs->announced.mask = power_of_two_at_most(share_bytes / 256) - 1;
}

static void configure(struct programs *programs, const struct collector_options *options,
		      const struct scope *scope, const struct resume_hook *hook)
{
	struct dwell_bpf *bpf = programs->skeleton;
	struct bpf_map *map;

	bpf_object__for_each_map(map, bpf->obj)
		bpf_map__set_autocreate(
			map, !g_str_has_prefix(bpf_map__name(map), PROBE_PROGRAMS_PREFIX));
	bpf->rodata->settings = (struct program_settings){
		.period_ns = NS_PER_S / options->frequency_hz,
		.started_ns = clock_now_ns(),
		.cgroup_root_id = scope->cgroup_root_id,
		.budget_ppm = (uint32_t)(options->offcpu_budget * 1e6 + 0.5),
		.pid_namespace = scope->pid_namespace,
		.ring_bytes = programs->ring.size_bytes,
		.announced_mask = programs->announced.mask,
		.cgroup_count = scope->cgroups.count,
		.pid_count = scope->pids.count,
	};
	bpf_map__set_max_entries(bpf->maps.dwell_cpus, programs->cpu_count);
	bpf_map__set_max_entries(bpf->maps.dwell_ring, programs->ring.size_bytes);
	bpf_map__set_max_entries(bpf->maps.dwell_announced, programs->announced.mask + 1);
	bpf_map__set_max_entries(bpf->maps.dwell_processes, programs->process_capacity);
	bpf_map__set_max_entries(bpf->maps.dwell_pids, scope->pids.count + 1);
	bpf_map__set_max_entries(bpf->maps.dwell_cgroups, scope->cgroups.count + 1);
	bpf_program__set_autoload(bpf->progs.dwell_resume, hook->is_tracepoint);
	bpf_program__set_autoload(bpf->progs.dwell_resume_kp, !hook->is_tracepoint);
	bpf_program__set_autoload(bpf->progs.dwell_moved, scope->cgroups.count);
}

static int fill_set(struct bpf_map *map, const uint64_t *keys, size_t count)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = bpf_map_update_elem(bpf_map__fd(map), &keys[i], &(uint8_t){ 1 }, BPF_ANY);
	return r;
}

static int fail(int error, const char *action)
{
	const char *fix = "set DWELL_BPF_LOG=1 to see the kernel's reasons";

	if (error == -EPERM)
		fix = "run dwell as root, outside any sandbox that denies bpf()";
	else if (error == -ENOMEM)
		fix = "lower --max-memory, or raise this service's memory limit";
	return log_error(error, "cannot %s the BPF programs: %m; %s", action, fix);
}

static int map_ring(struct programs *programs)
{
	struct bpf_map *map = programs->skeleton->maps.dwell_ring;
	struct record_ring *ring = &programs->ring;
	size_t page = getpagesize();
	int r = map_views_add(&programs->views, map, 0, page, PROT_READ | PROT_WRITE,
			      &ring->consumer);

	if (r < 0)
		return r;
	r = map_views_add(&programs->views, map, page, page + ring->size_bytes, PROT_READ,
			  &ring->producer);
	if (r < 0)
		return r;
	ring->data = (const char *)ring->producer + page;
	return 0;
}

/* Logs a failure. */
static int prepare_maps(struct programs *programs, const struct scope *scope)
{
	struct dwell_bpf *bpf = programs->skeleton;
	struct map_views *views = &programs->views;
	int r = map_views_add_array(views, bpf->maps.dwell_cpus, &programs->cpus);

	if (r < 0)
		return fail(r, "map the state of");
	r = map_views_add_array(views, bpf->maps.dwell_announced, &programs->announced.slots);
	if (r < 0)
		return fail(r, "map the known stacks of");
	r = map_ring(programs);
	if (r < 0)
		return fail(r, "map the ring of");
	r = fill_set(bpf->maps.dwell_pids, scope->pids.items, scope->pids.count);
	if (r < 0)
		return fail(r, "give the PIDs to");
	r = fill_set(bpf->maps.dwell_cgroups, scope->cgroups.items, scope->cgroups.count);
	if (r < 0)
		return fail(r, "give the cgroups to");
	programs->counts.holder_fd = bpf_map__fd(bpf->maps.dwell_counts);
	r = counts_open(&programs->counts);
	if (r < 0)
		return fail(r, "make the maps of counts for");
	return 0;
}

static void prepare_runtimes(struct programs *programs)
{
	struct dwell_bpf *bpf = programs->skeleton;
	const struct walking_set set = {
		.object = bpf->obj,
		.settings = &bpf->rodata->settings,
		.programs = { { bpf->progs.dwell_sample, bpf->maps.dwell_on_sample },
			      { bpf->progs.dwell_resume, bpf->maps.dwell_on_resume },
			      { bpf->progs.dwell_resume_kp, bpf->maps.dwell_on_resume },
			      { bpf->progs.dwell_waking, bpf->maps.dwell_on_waking } },
	};

	runtime_programs_init(&programs->runtimes, &set);
}

/* The resume hook comes first, so that no kept wait finds it missing. */
static int attach(struct programs *programs, const struct resume_hook *hook)
{
	struct dwell_bpf *bpf = programs->skeleton;

	if (hook->is_tracepoint)
		bpf->links.dwell_resume = bpf_program__attach(bpf->progs.dwell_resume);
	else
		bpf->links.dwell_resume_kp =
			bpf_program__attach_kprobe(bpf->progs.dwell_resume_kp, false, hook->symbol);
	if (!bpf->links.dwell_resume && !bpf->links.dwell_resume_kp)
		return -errno;
	return dwell_bpf__attach(bpf);
}

int programs_new(const struct collector_options *options, const struct scope *scope,
		 struct programs **out)
{
	scoped(programs) *programs = xcalloc(1, sizeof(*programs));
	struct resume_hook hook;
	int r = libbpf_num_possible_cpus();

	*programs = (struct programs){ .counts.fds = { -1, -1 }, .sweep_fd = -1, .cpu_count = r };
	if (r < 0)
		return log_error(r, "cannot count the CPUs: %m; mount /sys");
	if (resume_hook_find(&hook) < 0)
		return log_error(-ENOENT,
				 "this kernel has no hook for resumed threads; see `dwell check`");
	programs->skeleton = dwell_bpf__open();
	if (!programs->skeleton)
		return fail(-errno, "open");
	choose_sizes(programs, options);
	configure(programs, options, scope, &hook);

	r = dwell_bpf__load(programs->skeleton);
	if (r < 0)
		return fail(r, "load");
	r = prepare_maps(programs, scope);
	if (r < 0)
		return r;
	prepare_runtimes(programs);
	r = attach(programs, &hook);
	if (r < 0)
		return fail(r, "attach");
	*out = take_ptr(programs);
	return 0;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	runtime_programs_clear(&programs->runtimes);
	dwell_bpf__destroy(programs->skeleton);
	record_ring_clear(&programs->ring);
	map_views_clear(&programs->views);
	fd_close(&programs->sweep_fd);
	counts_close(&programs->counts);
	free(programs);
}
