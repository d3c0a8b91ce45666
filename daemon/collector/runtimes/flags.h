/* The flags with which `dwell record` has its command's runtimes name their code. */
#pragma once

#include "profile/profile.h"

/* Sets them in this process's environment. */
void runtime_flags_export(void);
/* Removes the files that they have caused. Call as the command's user once it has ended. @recorded
 * has all its processes, with their labels. */
void runtime_flags_clean_up(const struct profile *recorded);
