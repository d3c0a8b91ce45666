/* A function that turns input down says why in a buffer, which its caller logs or sends on. */
#pragma once

#include <errno.h>

#include "base/buffer.h"

/* Appends to @problem as buffer_printf() does, and yields -EINVAL. */
#define refuse(problem, ...) (buffer_printf(problem, __VA_ARGS__), -EINVAL)
