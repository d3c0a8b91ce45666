/* What each process of `dwell serve` may do, by the settings. docs/running.md has the table. */
#pragma once

#include "cli/flags.h"
#include "helper/spawner.h"

/* Leaves this process and @spawner only the capabilities that they need from here on. Call it once
 * the listener and the data directory exist, and before the first thread. Logs a failure. Returns 0
 * or -errno. */
int confinement_limit_collector(const struct settings *settings, struct spawner *spawner);

/* As file_broker_start(), for the files that @settings name. */
int confinement_start_broker(const struct settings *settings, struct spawner *spawner);

/* Whether the server would be root, because this process lacks what it takes to change users. */
bool confinement_leaves_server_root(void);
/* Says who would run what, in a sentence that the caller frees. */
char *confinement_describe(void);
