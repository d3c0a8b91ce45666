/* dwell's figures about itself, in Prometheus's text format. */
#pragma once

#include "helper/spawner.h"
#include "link/stats.h"
#include "server/http/replier.h"
#include "server/push/pusher.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum metrics_part {
	METRICS_DAEMON,
	METRICS_HELPERS,
	METRICS_KERNEL,
	METRICS_PARTS,
};

struct server_stats {
	uint64_t connections, refused, denied;
};

struct metrics {
	struct collector_stats collector;
	const char *unit_times; /* the series of dwell_thread_seconds_total, or NULL */
	/* From here to is_healthy, counters start at 0 in each server. */
	struct history_stats history;
	struct replier_stats replier;
	struct server_stats server;
	struct push_stats push[PUSH_TARGETS];
	uint64_t is_healthy, is_memory_tight, memory_limit_bytes;
	uint64_t cpu_ns[METRICS_PARTS], memory_bytes[METRICS_PARTS];
};

/* Fills in dwell's own CPU time and memory, given the collector's figures and the server's own
 * @spawner. */
void metrics_measure_cost(struct metrics *metrics, struct spawner *spawner);
/* Keeps counters from going back: adds what earlier servers have counted, which the last of them
 * showed as @inherited, and leaves none below what was @shown last. */
void metrics_continue(struct metrics *metrics, const struct metrics *inherited,
		      const struct metrics *shown);
void metrics_print(const struct metrics *metrics, struct buffer *text);
