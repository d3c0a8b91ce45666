/* What --help prints. */
#pragma once

#include <stdio.h>

#include "cli/commands.h"

#define HELP_TAGLINE "where each thread's time goes, on the CPU and off it"

void help_print_overview(FILE *stream);
void help_print_command(const struct command *command);
