/* Confines a process that is about to read bytes that anybody may have written. */
#pragma once

#include <stddef.h>

/* From here on the process can compute, read the files that it has open, talk on @socket and grow
 * by @memory_bytes. Any other system call fails with EPERM. Returns 0 or -errno. */
int sandbox_enter(int socket, size_t memory_bytes);
