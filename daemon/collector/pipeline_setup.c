/* Builds the pipeline's parts in the order in which they depend on each other, and ends them in the
 * opposite one. Each is given its share of --max-memory here; programs.c sizes the maps. */
#include <errno.h>
#include <malloc.h>
#include <sys/epoll.h>

#include "base/log.h"
#include "base/memory.h"
#include "collector/pipeline.h"

enum {
	READER_THREADS = 2,
	RUNTIME_THREADS = 2,
	OBJECT_THREADS = 3
};

static int start_helpers(struct pipeline *pipeline, const struct collector_options *options)
{
	struct objects_options objects = { .spawner = options->spawner,
					   .data_dir = options->data_dir,
					   .worker_memory_bytes = options->max_memory_bytes / 2 };
	const struct {
		const char *name;
		unsigned thread_count;
		struct jobs **jobs;
	} pools[] = {
		{ "dwell-read", READER_THREADS, &pipeline->reader_jobs },
		{ "dwell-lines", 1, &pipeline->line_jobs },
		{ "dwell-close", 1, &pipeline->close_jobs },
		{ "dwell-segments", 1, &pipeline->segment_jobs },
		{ "dwell-runtime", RUNTIME_THREADS, &pipeline->runtime_jobs },
		{ "dwell-object", OBJECT_THREADS, &pipeline->object_jobs },
	};
	int r = objects_new(&objects, &pipeline->objects);

	pipeline->reader = reader_new(options->spawner);
	for (size_t i = 0; r == 0 && i < COUNT_OF(pools); i++)
		r = jobs_new(pools[i].name, pools[i].thread_count, pools[i].jobs);
	return r;
}

static void connect_parts(struct pipeline *p)
{
	uint64_t memory_bytes = p->options.max_memory_bytes;

	atoms_init(&p->atoms);
	p->segments = (struct segments){ .outer_fd = programs_pool_fd(p->programs),
					 .jobs = p->segment_jobs };
	pool_init(&p->pool, segments_as_source(&p->segments), 0);
	tables_init(&p->tables, &p->pool);
	modules_init(&p->modules, &p->tables);
	files_init(&p->files, &p->modules, p->objects, p->object_jobs, p->close_jobs);
	processes_init(&p->processes, &p->atoms, p->reader, p->reader_jobs);
	cgroups_init(&p->cgroups, p->reader, p->reader_jobs);
	namer_init(&p->namer, &p->files, &p->atoms, p->line_jobs);
	stacks_init(&p->stacks, &p->namer, &p->programs->announced, memory_bytes / 6);
	sleepers_init(&p->sleepers, &p->walks);
	wakeups_init(&p->wakeups);
	p->unit_times = unit_times_new();
	p->loader = (struct loader){ &p->processes, &p->files };
	p->runtimes = (struct runtimes){ .loader = &p->loader,
					 .namer = &p->namer,
					 .announced = &p->programs->announced,
					 .programs = &p->programs->runtimes,
					 .spawner = p->options.spawner,
					 .jobs = p->runtime_jobs,
					 .names_limit_bytes = memory_bytes / 16,
					 .limit_bytes = memory_bytes / 8,
					 .may_attach = p->options.may_attach };
	runtimes_init(&p->runtimes);
	p->publisher = (struct publisher){ .programs = p->programs,
					   .processes = &p->processes,
					   .runtimes = &p->runtimes,
					   .pool = &p->pool };
	p->walks = (struct userspace_walks){ .loader = &p->loader,
					     .runtimes = &p->runtimes,
					     .stacks = &p->stacks,
					     .limit_bytes = memory_bytes / 16 };
	p->probes = (struct probe_feeds){ .stacks = &p->stacks,
					  .processes = &p->processes,
					  .announced = &p->programs->announced,
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .finished = PTHREAD_COND_INITIALIZER };
	p->resolver = (struct resolver){ .namer = &p->namer,
					 .runtimes = &p->runtimes,
					 .cgroups = &p->cgroups,
					 .explainer = p->resolver.explainer,
					 .period_ns = NS_PER_S / p->options.frequency_hz };
	array_push(&p->windows, window_new(0, clock_now_ns(), pipeline_window_bytes(p)));
}

static int load_rules(struct pipeline *pipeline, const struct collector_options *options)
{
	auto_buffer problem = { 0 };
	int r = explainer_new(options->idle_rules, &pipeline->resolver.explainer, &problem);

	return r < 0 ? log_error(r, "%s", problem.data) : 0;
}

static int load_programs(struct pipeline *pipeline, const struct collector_options *options)
{
	struct scope scope = { 0 };
	auto_buffer problem = { 0 };
	int r = scope_resolve(options, &scope, &problem);

	if (r < 0)
		log_error(r, "%s", problem.data);
	else
		r = programs_new(options, &scope, &pipeline->programs);
	scope_clear(&scope);
	return r;
}

int pipeline_new(const struct collector_options *options, struct pipeline **out)
{
	scoped(pipeline) *pipeline = xcalloc(1, sizeof(*pipeline));

	memory_set_limit(options->max_memory_bytes);
	pipeline->options = *options;
	pipeline->rings_fd = epoll_create1(EPOLL_CLOEXEC);

	int r = pipeline->rings_fd < 0 ? -errno : start_helpers(pipeline, options);

	if (r < 0)
		return log_error(r, "cannot start collecting: %m");
	r = load_rules(pipeline, options) ?: load_programs(pipeline, options);
	if (r < 0)
		return r;
	connect_parts(pipeline);
	if (options->preloads_runtimes)
		runtimes_preload(&pipeline->runtimes);
	r = kallsyms_load("/proc", &pipeline->resolver.kallsyms);
	if (r < 0)
		return log_error(r, "cannot read the kernel's symbols: %m; see `dwell check`");
	kernel_frames_find_landmarks(pipeline->resolver.kallsyms,
				     programs_landmarks(pipeline->programs),
				     &pipeline->resolver.scheduler);
	r = clocks_new(options, pipeline->programs, pipeline->rings_fd, &pipeline->clocks);
	if (r < 0)
		return r;

	/* Edge-triggered, since records that asked for no wake-up would keep it ready. */
	r = epoll_ctl(pipeline->rings_fd, EPOLL_CTL_ADD, programs_ring_fd(pipeline->programs),
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	/* Waits count from the first sweep, and samples from just before it. */
	pipeline->windows.items[0]->start_ns = clock_now_ns();
	r = r < 0 ? -errno : pipeline_sweep(pipeline, pipeline->windows.items[0]->start_ns);
	if (r < 0)
		return log_error(r, "cannot list the threads: %m; see `dwell check`");
	/* The loader has had the kernel's BTF in memory. */
	malloc_trim(0);
	pipeline_watch_memory(pipeline, clock_now_ns());
	*out = take_ptr(pipeline);
	return 0;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	spawner_stop(pipeline->options.spawner);
	jobs_free(pipeline->reader_jobs);
	jobs_free(pipeline->object_jobs);
	jobs_free(pipeline->line_jobs);
	jobs_free(pipeline->runtime_jobs);
	jobs_free(pipeline->segment_jobs);
	jobs_free(pipeline->close_jobs);
	pipeline->files.close_jobs = NULL;

	timeline_clear(&pipeline->timeline);
	sleepers_clear(&pipeline->sleepers);
	wakeups_clear(&pipeline->wakeups);
	userspace_walks_clear(&pipeline->walks);
	array_foreach(window, &pipeline->windows)
		window_free(*window);
	array_free(&pipeline->windows);
	stacks_clear(&pipeline->stacks);
	runtimes_clear(&pipeline->runtimes);
	namer_clear(&pipeline->namer);
	cgroups_clear(&pipeline->cgroups);
	processes_clear(&pipeline->processes);
	files_clear(&pipeline->files);
	modules_clear(&pipeline->modules);
	tables_clear(&pipeline->tables);
	pool_clear(&pipeline->pool);
	segments_clear(&pipeline->segments);
	atoms_clear(&pipeline->atoms);

	unit_times_free(pipeline->unit_times);
	explainer_free(pipeline->resolver.explainer);
	kallsyms_free(pipeline->resolver.kallsyms);
	clocks_free(pipeline->clocks);
	programs_free(pipeline->programs);
	reader_free(pipeline->reader);
	objects_free(pipeline->objects);
	fd_close(&pipeline->rings_fd);
	free(pipeline);
}
