/* What `dwell serve` and `dwell record` both do before they start a collector. */
#pragma once

#include "cli/flags.h"
#include "collector/collector.h"

/* Returns the options that flags choose. They point into @settings. */
struct collector_options collecting_options(const struct settings *settings);
/* Raises the limit on open files, and has malloc give memory back. Call before the first thread. */
void collecting_tune_process(void);
