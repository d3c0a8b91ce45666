/* The stacks of a profile, and of its base, as paths of frames that are told apart by name alone.
 * So inlined functions are frames like any other, and two builds of a program compare. Every
 * analysis starts here. Paths are read in place: the profiles must outlive this, unchanged. */
#pragma once

#include "server/analysis/weight.h"

struct frames;

/* What one frame stands for. */
enum frames_grain {
	FRAMES_BY_FUNCTION,
	FRAMES_BY_LINE,
	FRAMES_BY_MODULE,
};

struct frames_options {
	const struct profile *base; /* or NULL */
	enum frames_grain grain;
	bool starts_with_process; /* by its comm: the waker's, where a sample has one */
	bool keeps_lengths;       /* else the SAMPLE_LENGTHs are left out */
	bool drops_semicolons;    /* for colons, in every string */
	const struct profile_type *calls_type; /* as for weight_of_sample() */
};

/* Stands for the module or the file of a name that has more than one. */
#define FRAMES_SEVERAL "[several]"

/* Its strings are printable, and "" where they are unknown. Only the name never is. */
struct frame {
	const char *name, *module, *file;
	uint32_t line; /* by line only */
	enum frame_kind kind;
	bool is_process;
};

extern const char *const frame_kind_names[FRAME_GENERATED + 1];

/* A place in a path. Copy it to read the path again. */
struct frames_cursor {
	const uint32_t *run; /* the frames left of the current location, and then 0 */
	const uint32_t *const *runs_by_location;
	const uint32_t *locations;
	size_t locations_left;
};

/* One sample. */
struct sample_path {
	struct frames_cursor root;
	struct weight weight;
	const struct profile *profile; /* the one that it is from */
	const struct profile_sample *sample;
};

/* Whether any sample of @profile says whose it is. Those of other tools do not. */
bool frames_know_processes(const struct profile *profile);

struct frames *frames_new(const struct profile *profile, const struct frames_options *options);
void frames_free(struct frames *frames);
DEFINE_CLEANUP(frames)

/* Returns the highest ID. IDs count from 1. */
uint32_t frames_count(const struct frames *frames);
/* Frame 0 is "[all]". */
const struct frame *frames_get(const struct frames *frames, uint32_t id);
/* Returns the ID of the first frame called @name that is no process, or 0. */
uint32_t frames_find(const struct frames *frames, const char *name);
const struct sample_path *frames_get_traces(const struct frames *frames, size_t *count);
struct weight frames_total(const struct frames *frames);
/* Orders two frames by their names, files and lines. */
int frames_compare(const struct frames *frames, uint32_t a, uint32_t b);

static inline bool frames_is_at_end(const struct frames_cursor *cursor)
{
	return !*cursor->run && !cursor->locations_left;
}

/* Returns the next frame towards the leaf, or 0 past it. */
static inline uint32_t frames_next(struct frames_cursor *cursor)
{
	if (!*cursor->run) {
		if (!cursor->locations_left)
			return 0;
		cursor->run = cursor->runs_by_location[cursor->locations[--cursor->locations_left]];
	}
	return *cursor->run++;
}
