/* The functions of a file that a glob matches, as places for probes. Runs in the worker. */
#pragma once

#include "object/sites.h"
#include "worker/sites/linkage.h"

/* @debug may be NULL. */
void function_sites_find(struct linkage *linkage, const struct elf_file *debug, const char *glob,
			 struct object_sites *sites);
