/* Recent versions of Node.js open a log in their working directory whenever they write a perf map,
 * and NODE_OPTIONS takes no flag against that. */
#pragma once

#include <stdint.h>

/* Removes such logs from @directory and a few levels beneath it, if they have been written since
 * @since_unix_ns and hold nothing that anybody has asked for. */
void node_logs_remove(const char *directory, uint64_t since_unix_ns);
