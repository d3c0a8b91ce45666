/* The configuration file, whose keys are the flags of `dwell serve`. */
#pragma once

#include "cli/flags.h"

/* Reads the file of --config, or the default one if it exists, into the flags that the command line
 * has not given. Returns 0, or -errno with a sentence in @problem that names the file and line. */
int config_read(struct settings *settings, struct buffer *problem);
/* Checks that the flags, from wherever they came, fit together. Returns 0, or -EINVAL with a
 * sentence in @problem. */
int config_check(const struct settings *settings, struct buffer *problem);
