/* From the bytes of a pprof file, gzipped or not, to its message, in bounded memory. */
#pragma once

#include "base/buffer.h"
#include "profile.pb-c.h"

/* Returns 0, or -EINVAL with a sentence in @problem. The message has a sample type and the empty
 * string, but nothing else in it is checked. The caller frees it with the default allocator. */
int pprof_unpack(const void *data, size_t size, Pprof__Profile **out, struct buffer *problem);
