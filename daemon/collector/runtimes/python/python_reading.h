/* The walk of include/runtimes/python/python_step.h, built for user space, for a thread that
 * sleeps.
 */
#pragma once

#include "base/buffer.h"
#include "collector/reader/reader.h"
#include "collector/runtimes/python/python_sites.h"

struct python_request {
	struct python_process process;
	uint64_t thread_pointer, futex;
	uint32_t process_id;
};

/* Walks the thread that a struct python_request describes, in the memory of @pid. That can block
 * for ever, so this is for reader_inspect(). */
reader_inspect_fn python_reading_take;

/* Gives @sites the names in what python_reading_take() has put out. Stores the frames, innermost
 * first, and returns their number. @lacks_room tells whether @sites has refused a name. */
size_t python_reading_unpack(const struct buffer *reading, struct python_sites *sites,
			     __u64 frames[PYTHON_MAX_FRAMES], bool *lacks_room);
