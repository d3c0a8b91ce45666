/* Everything that the collector's thread owns, and the steps that it takes:
 *
 *   rings and sweep -> timeline -> processes, walks in user space -> open window <- count maps
 *   closed window -> its walks in user space end -> its frames are named -> profile
 *
 * No step waits for a file, a process or a client. */
#pragma once

#include "collector/kernel/clocks.h"
#include "collector/kernel/segments.h"
#include "collector/probe/probe_feeds.h"
#include "collector/resolve/resolve.h"
#include "collector/wait/sleepers.h"
#include "collector/wait/unit_times.h"
#include "collector/wait/wakeups.h"
#include "collector/walk/publisher.h"
#include "link/stats.h"

struct pipeline {
	struct collector_options options; /* without the scope and the paths */
	int rings_fd;                     /* an epoll descriptor */
	struct programs *programs;
	struct clocks *clocks;
	struct objects *objects;
	struct reader *reader;
	/* Apart, so that parsing a large file does not let short-lived processes get away. */
	struct jobs *reader_jobs, *object_jobs, *line_jobs, *close_jobs, *runtime_jobs,
		*segment_jobs;

	struct atoms atoms;
	struct segments segments;
	struct pool pool;
	struct tables tables;
	struct modules modules;
	struct files files;
	struct processes processes;
	struct cgroups cgroups;
	struct loader loader;
	struct namer namer;
	struct runtimes runtimes;
	struct publisher publisher;
	struct stacks stacks;
	struct userspace_walks walks;
	struct sleepers sleepers;
	struct wakeups wakeups;
	struct unit_times *unit_times;
	struct probe_feeds probes;
	struct resolver resolver;
	struct timeline timeline;
	ARRAY(struct window *) windows; /* oldest first; the last one is open */

	bool is_sweep_wanted;
	bool has_polling; /* of captures, or of the files that name generated code */
	uint64_t tidied_ns, vary_clocks_ns;
	uint64_t stirred_ns; /* when a process last began, ended or changed */
	/* Totals as of the latest drain. */
	struct weights drained_lost;
	uint64_t drained_lost_waker_ns, drained_counts, drained_processes;

	size_t ring_peak_bytes;
	uint64_t measured_ns, next_warning_ns; /* about memory */
	struct collector_stats stats;          /* the part that is counted in user space */
};

/* In pipeline_setup.c. Logs a failure and returns -errno. */
int pipeline_new(const struct collector_options *options, struct pipeline **out);
void pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(pipeline)

/* In pipeline_memory.c. Measures what base/memory.h cannot, now and then, and sets the pool's
 * limit. */
void pipeline_watch_memory(struct pipeline *pipeline, uint64_t now_ns);
/* Returns what a window that opens now may take. */
size_t pipeline_window_bytes(const struct pipeline *pipeline);

/* Handles all that has happened: records, finished jobs, and windows that are complete. */
void pipeline_advance(struct pipeline *pipeline);
/* Returns 0 or -errno. */
int pipeline_sweep(struct pipeline *pipeline, uint64_t until_ns);
/* Closes the open window, for the cut that was due at @due_ns. Returns 0 or -errno. */
int pipeline_cut(struct pipeline *pipeline, uint64_t due_ns);
/* Does what no event announces. Call it at pipeline_next_tidy_ns(), which any event can advance. */
void pipeline_tidy(struct pipeline *pipeline);
uint64_t pipeline_next_tidy_ns(const struct pipeline *pipeline);
