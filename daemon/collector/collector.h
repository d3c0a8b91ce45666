/* Collection, from the kernel to closed windows with names. It runs on a thread of its own. */
#pragma once

#include "collector/kernel/options.h"
#include "link/stats.h"

struct collector;

/* Loads and attaches the BPF programs and starts collecting. On failure it logs one line that
 * names the cause and the fix, and returns -errno. @options need not outlive the call. */
int collector_new(const struct collector_options *options, struct collector **out);
/* Stops collecting, ends the spawner's helpers, and leaves nothing in the kernel. */
void collector_free(struct collector *collector);
DEFINE_CLEANUP(collector)

struct probing *collector_get_probing(const struct collector *collector);

/* Thread-safe. */
void collector_get_stats(struct collector *collector, struct collector_stats *stats);
/* Appends the series of dwell_thread_seconds_total, in Prometheus's format. Thread-safe. */
void collector_print_unit_times(struct collector *collector, struct buffer *text);
/* Returns NULL while all is well, else why collection has stalled. Thread-safe. */
const char *collector_get_trouble(struct collector *collector);
