/* What `dwell serve` and `dwell record` both do before they start a collector. */
#pragma once

#include "cli/settings.h"
#include "collector/collector.h"

/* Returns the options that flags choose. They point into @settings. */
struct collector_options collecting_options(const struct settings *settings);
/* Raises the limit on open files, and has malloc give memory back. Call before the first thread. */
void collecting_tune_process(void);
/* Makes a write to a closed pipe, or past the limit on the size of files, fail like any other. */
void collecting_ignore_write_signals(void);
