#include "cli/collecting.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

struct collector_options collecting_options(const struct settings *settings)
{
	return (struct collector_options){
		.idle_rules = settings->idle_rules,
		.frequency_hz = settings->frequency_hz,
		.offcpu_budget = settings->offcpu_budget,
		.probe_budget = settings->probe_budget,
		.max_memory_bytes = settings->max_memory_bytes,
		.may_attach = settings->may_attach,
		.allow_unsafe_kernel = settings->allow_unsafe_kernel,
		.cgroups = settings->cgroups.items,
		.cgroup_count = settings->cgroups.count,
		.pids = settings->pids.items,
		.pid_count = settings->pids.count,
	};
}

void collecting_ignore_write_signals(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

void collecting_tune_process(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	/* By default each thread keeps an arena of its own, which malloc_trim() cannot shorten. */
	mallopt(M_ARENA_MAX, 1);
	/* Unless it is set, one big render raises for good the size below which freed blocks stay
	 * with the process. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
}
