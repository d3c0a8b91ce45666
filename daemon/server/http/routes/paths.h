/* The stacks of a packed profile: each once, and next to those that start like it. */
#pragma once

#include "server/analysis/frames.h"
#include "server/http/routes/json.h"

/* Frames count from 1 here, and from 0 in the reply. */
struct packed_path {
	struct frames_cursor cursor;
	uint32_t last_frame; /* follows the cursor's, unless it is 0 */
	bool is_base;
	const struct profile_sample *sample;
};

/* Puts "stacks" and their figures into @root, and uses up the cursors of @paths. No frame is above
 * @frame_count. */
void paths_put(json_object *root, struct packed_path *paths, size_t count, size_t frame_count,
	       bool has_base);
