/* A file's USDT markers, from its SystemTap notes. Runs in the worker. */
#pragma once

#include "object/sites.h"
#include "worker/elf/elf_file.h"
#include "worker/elf/image.h"

/* Adds a site for each place of each marker. @debug may be NULL. */
void markers_find(struct image *image, const struct elf_file *file, const struct elf_file *debug,
		  struct object_sites *sites);
