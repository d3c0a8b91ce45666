/* Which file this is, judged by its contents. Runs in the worker. */
#pragma once

#include "object/info.h"
#include "worker/elf/elf_file.h"

void identity_read(const struct elf_file *file, struct object_info *info);
/* Whether @file has the contents that @info was read from. */
bool identity_matches(const struct elf_file *file, const struct object_info *info);
