/* Names the stubs through which a file calls other files' functions. Runs in the worker. */
#pragma once

#include "object/naming.h"
#include "worker/elf/elf_file.h"

/* Names each selected place that lies in a stub, as "function@plt". */
void plt_name(const struct elf_file *file, struct naming *naming);
