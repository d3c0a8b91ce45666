/* The commands. Each logs its own failure and returns 0 or -errno. */
#pragma once

#include "cli/flags.h"

int command_serve(const struct settings *settings);
int command_check(const struct settings *settings);
