/* What the calling thread is allowed to do. */
#pragma once

#include <stdbool.h>
#include <sys/capability.h>

bool capability_is_effective(cap_value_t capability);
