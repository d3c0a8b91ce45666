#include "server/http/routes/metrics.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "profile/fixed_labels.h"

enum {
	MAX_LABEL_VALUES = 16
};

/* A label whose values name the items of an array. An item without a name is left out. */
struct dimension {
	const char *name;
	const char *values[MAX_LABEL_VALUES];
	size_t gap; /* how many numbers lie between two items, in an array of structs */
};

static const struct dimension by_state = {
	"state",
	.values = { [COLLECTOR_RUNNING] = LABEL_STATE_RUNNING,
		    [COLLECTOR_RUNNABLE] = LABEL_STATE_RUNNABLE,
		    [COLLECTOR_BLOCKED] = LABEL_STATE_BLOCKED },
};
static const struct dimension by_end = {
	"end",
	.values = { [WALK_ROOT] = "root",
		    [WALK_KERNEL_ONLY] = "kernel_only",
		    [WALK_TOO_DEEP] = "too_deep",
		    [WALK_NO_RULE] = "no_rule",
		    [WALK_UNSUPPORTED] = "unsupported",
		    [WALK_UNREADABLE] = "unreadable",
		    [WALK_NO_MAPPING] = "no_mapping",
		    [WALK_NOT_LOADED] = "not_loaded" },
};
static const struct dimension by_entry_map = {
	"map",
	.values = { [COLLECTOR_MAP_COUNTS] = "counts", [COLLECTOR_MAP_PROCESSES] = "processes" },
};
static const struct dimension by_byte_map = {
	"map",
	.values = { [COLLECTOR_MAP_TABLES] = "tables", [COLLECTOR_MAP_RING] = "ring" },
};
static const struct dimension by_part = {
	"part",
	.values = { [METRICS_DAEMON] = "daemon",
		    [METRICS_HELPERS] = "helpers",
		    [METRICS_KERNEL] = "kernel" },
};
static const struct dimension by_target = {
	"target",
	.values = { [PUSH_PYROSCOPE] = "pyroscope", [PUSH_OTLP] = "otlp" },
	.gap = sizeof(struct push_stats) / sizeof(uint64_t) - 1,
};

/* As Prometheus's conventions have it, the name tells the rest: one that ends in "_total" is a
 * counter, and one with "_seconds" is kept in nanoseconds here and printed in seconds. */
struct metric {
	const char *name;
	size_t offset; /* of a uint64_t in struct metrics, or of an array of them */
	const struct dimension *dimension;
	const char *help;
};

#define AT(field) offsetof(struct metrics, field)

static const struct metric metric_table[] = {
	{ "healthy", AT(is_healthy), NULL, "1 while collecting, 0 when collection has stalled." },
	{ "samples_total", AT(collector.samples), &by_state,
	  "CPU samples, and waits that were given a stack." },
	{ "profiled_seconds_total", AT(collector.weight_ns), &by_state,
	  "Thread time that went into profiles." },
	{ "lost_seconds_total", AT(collector.lost_ns), &by_state,
	  "Thread time whose stack could not be kept." },
	{ "walks_total", AT(collector.walks), &by_end, "Stack walks, by how they ended." },
	{ "walks_finished_on_host_total", AT(collector.walks_finished_in_userspace), NULL,
	  "Stack walks that user space finished." },
	{ "context_switches_total", AT(collector.context_switches), NULL,
	  "Context switches seen." },
	{ "dropped_records_total", AT(collector.dropped_records), NULL,
	  "Records that found the BPF ring or a perf ring full." },
	{ "windows_total", AT(collector.windows), NULL, "Windows closed." },
	{ "helper_failures_total", AT(collector.helper_failures), NULL,
	  "Helper processes that crashed or met a limit." },
	{ "server_restarts_total", AT(collector.server_restarts), NULL,
	  "Times that the process for HTTP, the history and pushes was started again." },
	{ "bpf_sample_seconds_total", AT(collector.bpf_sample_ns), NULL,
	  "Kernel time spent taking the stacks of CPU samples." },
	{ "bpf_wait_seconds_total", AT(collector.bpf_wait_ns), NULL,
	  "Kernel time spent taking the stacks of waits." },
	{ "sweep_seconds_total", AT(collector.sweep_ns), NULL,
	  "Time spent sweeping the threads that were off the CPU at a cut." },
	{ "longest_wait_walk_seconds", AT(collector.longest_wait_walk_ns), NULL,
	  "The longest that taking one stack has delayed a resume or a wake-up." },
	{ "waits_sampled_below_seconds", AT(collector.sampled_below_ns), NULL,
	  "Shorter waits are sampled now; longer ones are exact." },
	{ "processes", AT(collector.processes), NULL, "Processes followed." },
	{ "files", AT(collector.files), NULL, "Executables and libraries known." },
	{ "stacks", AT(collector.stacks), NULL, "Distinct stacks known." },
	{ "map_used_entries", AT(collector.map_used), &by_entry_map,
	  "Entries in use in a BPF map." },
	{ "map_capacity_entries", AT(collector.map_capacity), &by_entry_map,
	  "Entries that a BPF map can hold." },
	{ "map_used_bytes", AT(collector.map_used), &by_byte_map, "Bytes in use in a BPF map." },
	{ "map_capacity_bytes", AT(collector.map_capacity), &by_byte_map,
	  "Bytes that a BPF map can hold." },
	{ "cpu_seconds_total", AT(cpu_ns), &by_part, "CPU time that dwell has used." },
	{ "memory_bytes", AT(memory_bytes), &by_part, "Memory that dwell uses. The parts add up." },
	{ "memory_limit_bytes", AT(memory_limit_bytes), NULL, "The value of --max-memory." },
	{ "memory_tight", AT(is_memory_tight), NULL,
	  "1 while memory is so near its limit that dwell keeps less detail." },
	{ "history_windows", AT(history.windows), NULL, "Windows kept for waiting requests." },
	{ "history_bytes", AT(history.size_bytes), NULL, "The size of the windows kept." },
	{ "history_recent_bytes", AT(history.recent_bytes), NULL,
	  "The size of the newest windows in memory, and of any that the disk lacks." },
	{ "history_oldest_timestamp_seconds", AT(history.oldest_unix_ns), NULL,
	  "The Unix time that the history reaches back to, or 0." },
	{ "history_disk_bytes", AT(history.store.disk_bytes), NULL,
	  "The size of the history's files." },
	{ "history_failing", AT(history.store.is_failing), NULL,
	  "1 while the history cannot be written to disk." },
	{ "history_damaged_reads_total", AT(history.store.damage_count), NULL,
	  "Times that stored history failed its checks." },
	{ "history_aged_chapters_total", AT(history.store.rewritten_chapters), NULL,
	  "Times that a stretch of stored history gave up detail." },
	{ "history_dropped_chapters_total", AT(history.store.dropped_chapters), NULL,
	  "Stretches of stored history that were deleted for their age or for room." },
	{ "history_sheddings_total", AT(history.sheddings), NULL,
	  "Times that a window gave up detail to save memory." },
	{ "push_requests_total", AT(push[0].requests), &by_target,
	  "Requests made to push profiles." },
	{ "push_retried_requests_total", AT(push[0].retries), &by_target,
	  "Requests that failed and are made again." },
	{ "push_rejected_requests_total", AT(push[0].rejected), &by_target,
	  "Requests that the server refused for good, in whole or in part." },
	{ "push_sent_bytes_total", AT(push[0].sent_bytes), &by_target,
	  "The size of the bodies that the server accepted." },
	{ "push_uncompressed_bytes_total", AT(push[0].plain_bytes), &by_target,
	  "The size of the profiles delivered, without compression." },
	{ "push_delivered_seconds_total", AT(push[0].delivered_ns), &by_target,
	  "Time of the history that the server accepted." },
	{ "push_rejected_seconds_total", AT(push[0].dropped_ns), &by_target,
	  "Time of the history that the server refused, in whole or in part." },
	{ "push_skipped_seconds_total", AT(push[0].skipped_ns), &by_target,
	  "Time of the history that became too old to push." },
	{ "push_backlog_seconds", AT(push[0].backlog_ns), &by_target,
	  "Time of the history that is still to be pushed." },
	{ "push_failing", AT(push[0].is_failing), &by_target,
	  "1 if the latest request was not accepted." },
	{ "push_accepted_timestamp_seconds", AT(push[0].accepted_unix_ns), &by_target,
	  "The Unix time of the latest request that was accepted, or 0." },
	{ "probing_captures", AT(collector.captures.probing), NULL,
	  "Captures of events or calls that are counting now." },
	{ "running_captures", AT(collector.captures.running), NULL,
	  "Captures that are starting, counting or ending." },
	{ "captures_total", AT(collector.captures.started), NULL, "Captures begun." },
	{ "captures_over_budget_total", AT(collector.captures.over_budget), NULL,
	  "Captures whose probes were detached for their cost." },
	{ "http_connections", AT(server.connections), NULL, "Open connections." },
	{ "http_waiting_requests", AT(replier.waiting), NULL, "Requests waiting for a profile." },
	{ "http_abandoned_requests_total", AT(replier.abandoned), NULL,
	  "Requests whose client hung up while waiting." },
	{ "http_refused_total", AT(server.refused), NULL,
	  "Connections dropped and requests refused at a limit." },
	{ "http_denied_total", AT(server.denied), NULL,
	  "Requests from a user who may not ask, without the token, for a foreign host, or from another site." },
	{ "profiles_rendered_total", AT(replier.rendered), NULL, "Profiles rendered." },
	{ "render_seconds_total", AT(replier.render_ns), NULL,
	  "CPU time spent rendering profiles." },
};

void metrics_measure_cost(struct metrics *metrics, struct spawner *spawner)
{
	const struct collector_stats *collector = &metrics->collector;
	struct spawner_usage helpers = { 0 };

	/* This fails only once the spawner is gone, and its helpers with it. */
	spawner_get_usage(spawner, &helpers);
	metrics->cpu_ns[METRICS_DAEMON] = collector->daemon_cpu_ns;
	metrics->cpu_ns[METRICS_HELPERS] = collector->helpers_cpu_ns + helpers.cpu_ns;
	/* Sweeps run on the collector's thread, so they are in the daemon's time already. */
	metrics->cpu_ns[METRICS_KERNEL] = collector->bpf_sample_ns + collector->bpf_wait_ns;
	metrics->memory_bytes[METRICS_DAEMON] = collector->daemon_memory_bytes;
	metrics->memory_bytes[METRICS_HELPERS] =
		collector->helpers_memory_bytes + helpers.memory_bytes;
	metrics->memory_bytes[METRICS_KERNEL] = collector->kernel_memory_bytes;
	metrics->memory_limit_bytes = memory_limit_bytes();
	metrics->is_memory_tight = memory_is_tight();
}

static bool is_counter(const char *name)
{
	return strstr(name, "_total");
}

static void continue_counter(struct metrics *metrics, const struct metrics *inherited,
			     const struct metrics *shown, size_t offset)
{
	size_t index = offset / sizeof(uint64_t);
	uint64_t *value = (uint64_t *)metrics + index;

	if (offset >= AT(history) && offset < AT(is_healthy))
		*value += ((const uint64_t *)inherited)[index];
	*value = MAX(*value, ((const uint64_t *)shown)[index]);
}

void metrics_continue(struct metrics *metrics, const struct metrics *inherited,
		      const struct metrics *shown)
{
	for (size_t row = 0; row < COUNT_OF(metric_table); row++) {
		const struct metric *metric = &metric_table[row];
		const struct dimension *dimension = metric->dimension;

		if (!is_counter(metric->name))
			continue;
		if (!dimension)
			continue_counter(metrics, inherited, shown, metric->offset);
		for (size_t i = 0; dimension && i < MAX_LABEL_VALUES; i++)
			if (dimension->values[i])
				continue_counter(metrics, inherited, shown,
						 metric->offset + i * (1 + dimension->gap) *
									  sizeof(uint64_t));
	}
}

static void print_value(struct buffer *text, const struct metric *metric, uint64_t value)
{
	if (strstr(metric->name, "_seconds"))
		buffer_printf(text, " %" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_S,
			      value % NS_PER_S);
	else
		buffer_printf(text, " %" PRIu64 "\n", value);
}

static void print_heading(struct buffer *text, const char *name, const char *help)
{
	buffer_printf(text, "# HELP dwell_%s %s\n# TYPE dwell_%s %s\n", name, help, name,
		      is_counter(name) ? "counter" : "gauge");
}

static void print_metric(struct buffer *text, const struct metric *metric, const uint64_t *values)
{
	const struct dimension *dimension = metric->dimension;

	print_heading(text, metric->name, metric->help);
	if (!dimension) {
		buffer_printf(text, "dwell_%s", metric->name);
		print_value(text, metric, *values);
		return;
	}
	for (size_t i = 0; i < MAX_LABEL_VALUES; i++)
		if (dimension->values[i]) {
			buffer_printf(text, "dwell_%s{%s=\"%s\"}", metric->name, dimension->name,
				      dimension->values[i]);
			print_value(text, metric, values[i * (1 + dimension->gap)]);
		}
}

/* On each series they would clash with the labels that a scraper gives its targets. */
static void print_fixed_labels(struct buffer *text)
{
	const char *separator = "dwell_labels_info{";

	if (!fixed_labels_get()->name)
		return;
	print_heading(text, "labels_info", "Always 1; the labels are those of --label.");
	for (const struct fixed_label *label = fixed_labels_get(); label->name; label++) {
		auto_free char *value = text_escape_label(label->value);

		buffer_printf(text, "%s%s=\"%s\"", separator, label->name, value);
		separator = ",";
	}
	buffer_printf(text, "} 1\n");
}

void metrics_print(const struct metrics *metrics, struct buffer *text)
{
	print_heading(text, "build_info", "Always 1; the label holds dwell's version.");
	buffer_printf(text, "dwell_build_info{version=\"" DWELL_VERSION "\"} 1\n");
	print_fixed_labels(text);
	print_heading(text, "thread_seconds_total",
		      "Time that threads have spent running, runnable and blocked.");
	buffer_printf(text, "%s", metrics->unit_times ?: "");
	for (size_t i = 0; i < COUNT_OF(metric_table); i++)
		print_metric(text, &metric_table[i],
			     (const uint64_t *)((const char *)metrics + metric_table[i].offset));
}
