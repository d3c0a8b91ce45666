/* Asks a running HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. */
#pragma once

#include "helper/spawner.h"

/* Blocks. Returns 0 and how long the JVM took, -EAGAIN for a process that is not a JVM ready for
 * it, or another -errno. */
int jvm_attach_request_perf_map(struct spawner *spawner, pid_t pid, uint64_t *spent_ns);
/* Says what a failure means, and what to do about it. */
const char *jvm_attach_explain(int error);
