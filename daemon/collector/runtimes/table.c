#include "collector/runtimes/runtime.h"

#define DECLARE_READ(name) extern const struct runtime name##_runtime;
READ_RUNTIMES(DECLARE_READ)

/* Each begins with its struct runtime. */
#define DECLARE_PERF_MAP(name) extern const struct jit_runtime name##_runtime;
PERF_MAP_RUNTIMES(DECLARE_PERF_MAP)

#define ROW(name) (const struct runtime *)&name##_runtime,
const struct runtime *const runtime_table[] = { READ_RUNTIMES(ROW) PERF_MAP_RUNTIMES(ROW) NULL };
