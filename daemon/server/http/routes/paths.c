/* Paths are split into groups by their next frame, depth first. So each frame is read once and in
 * place, and no two paths are ever compared. */
#include "server/http/routes/paths.h"

#include <sys/param.h>

enum figure {
	WEIGHT,
	COUNT,
	BASE_WEIGHT,
	BASE_COUNT,
	FIGURES
};

static const char *const figure_names[FIGURES] = { "weights", "counts", "base_weights",
						   "base_counts" };

/* Millions of numbers are read far sooner from a string than from a JSON array. They are in base
 * 32, and the characters of a last digit differ from those of the others. None needs an escape. */
enum {
	DIGIT_BITS = 5,
	DIGIT_MASK = (1 << DIGIT_BITS) - 1,
	MAX_DIGITS = 7,
	LAST_ZERO = '0',
	LEADING_ZERO = '_',
};

enum {
	AHEAD = 7
};

/* Paths lie all over memory, so each is visited for several frames at a time. */
struct member {
	uint32_t path;
	uint32_t frames[AHEAD]; /* by depth, modulo AHEAD */
};

/* Members whose paths agree in @depth frames, and then all have @frame, or end if that is 0. */
struct group {
	uint32_t begin, end, depth, frame;
};

struct writer {
	struct packed_path *paths;
	struct member *members, *spare;
	uint32_t *places_by_frame; /* all 0 between splits */
	ARRAY(struct group) pending;
	ARRAY(uint32_t) frames; /* the current stack is the first @depth of them */
	uint32_t depth, shared; /* with the last one written */
	struct buffer stacks;   /* as JSON */
	ARRAY(char) digits;     /* room for one stack */
	int64_t *figures[FIGURES];
	size_t written;
};

static uint32_t next_frame(struct packed_path *path)
{
	uint32_t frame = frames_next(&path->cursor);

	if (!frame) {
		frame = path->last_frame;
		path->last_frame = 0;
	}
	return frame;
}

static void descend(struct writer *writer, uint32_t frame)
{
	if (writer->depth == writer->frames.count)
		array_extend(&writer->frames, 1);
	writer->frames.items[writer->depth++] = frame - 1;
}

static void read_ahead(struct writer *writer, const struct group *group)
{
	for (uint32_t i = group->begin; i < group->end; i++) {
		struct member *member = &writer->members[i];
		struct packed_path path = writer->paths[member->path];

		if (i + 8 < group->end) {
			const struct frames_cursor *soon = &writer->paths[member[4].path].cursor;

			__builtin_prefetch(&writer->paths[member[8].path]);
			if (soon->locations_left)
				__builtin_prefetch(&soon->locations[soon->locations_left - 1]);
		}
		for (int at = 0; at < AHEAD; at++)
			member->frames[at] = next_frame(&path);
		writer->paths[member->path] = path;
	}
}

/* Returns whether all members have the same frame at the current depth. */
static bool step(struct writer *writer, const struct group *group)
{
	const struct member *members = writer->members;
	uint32_t at = writer->depth % AHEAD;

	if (!at)
		read_ahead(writer, group);
	for (uint32_t i = group->begin + 1; i < group->end; i++)
		if (members[i].frames[at] != members[group->begin].frames[at])
			return false;
	return true;
}

/* A counting sort by the frames at the current depth. */
static void split(struct writer *writer, const struct group *group)
{
	struct member *members = writer->members;
	uint32_t *places = writer->places_by_frame, place = group->begin;
	uint32_t at = writer->depth % AHEAD;
	size_t first = writer->pending.count;

	for (uint32_t i = group->begin; i < group->end; i++)
		if (!places[members[i].frames[at]]++)
			array_push(&writer->pending,
				   (struct group){ .depth = writer->depth,
						   .frame = members[i].frames[at] });
	for (size_t i = first; i < writer->pending.count; i++) {
		struct group *part = &writer->pending.items[i];

		part->begin = place;
		part->end = place += places[part->frame];
		places[part->frame] = part->begin;
	}
	for (uint32_t i = group->begin; i < group->end; i++)
		writer->spare[places[members[i].frames[at]]++] = members[i];
	memcpy(members + group->begin, writer->spare + group->begin,
	       (group->end - group->begin) * sizeof(*members));
	for (size_t i = first; i < writer->pending.count; i++)
		places[writer->pending.items[i].frame] = 0;
}

static char *write_number(char *at, uint32_t number)
{
	int bits = 31 - __builtin_clz(number | 1);

	for (int shift = bits - bits % DIGIT_BITS; shift; shift -= DIGIT_BITS)
		*at++ = (char)(LEADING_ZERO + (number >> shift & DIGIT_MASK));
	*at++ = (char)(LAST_ZERO + (number & DIGIT_MASK));
	return at;
}

static void write_stack(struct writer *writer, const struct group *group)
{
	size_t room = (writer->depth + 2) * MAX_DIGITS;

	if (writer->digits.count < room)
		array_extend(&writer->digits, room);

	char *at = write_number(writer->digits.items, writer->shared);

	at = write_number(at, writer->depth - writer->shared);
	for (uint32_t i = writer->shared; i < writer->depth; i++)
		at = write_number(at, writer->frames.items[i]);
	buffer_append(&writer->stacks, writer->digits.items, (size_t)(at - writer->digits.items));
	writer->shared = writer->depth;
	for (uint32_t i = group->begin; i < group->end; i++) {
		const struct packed_path *path = &writer->paths[writer->members[i].path];
		int64_t **sums = &writer->figures[path->is_base ? BASE_WEIGHT : WEIGHT];

		sums[WEIGHT][writer->written] += path->sample->weight;
		sums[COUNT][writer->written] += path->sample->count;
	}
	writer->written++;
}

/* Goes down with a group until its members end or part. */
static void follow(struct writer *writer, const struct group *group)
{
	writer->depth = group->depth;
	writer->shared = MIN(writer->shared, writer->depth);
	for (uint32_t frame = group->frame; frame;) {
		descend(writer, frame);
		if (!step(writer, group)) {
			split(writer, group);
			return;
		}
		frame = writer->members[group->begin].frames[writer->depth % AHEAD];
	}
	write_stack(writer, group);
}

void paths_put(json_object *root, struct packed_path *paths, size_t count, size_t frame_count,
	       bool has_base)
{
	auto_free struct member *members = xcalloc(count, sizeof(*members));
	auto_free struct member *spare = xcalloc(count, sizeof(*spare));
	auto_free uint32_t *places = xcalloc(frame_count + 1, sizeof(*places));
	auto_free int64_t *figures = xcalloc(FIGURES * count, sizeof(*figures));
	struct writer writer = { paths, members, spare, .places_by_frame = places };
	struct group group = { .end = (uint32_t)count };

	for (uint32_t i = 0; i < count; i++)
		members[i].path = i;
	for (size_t figure = 0; figure < FIGURES; figure++)
		writer.figures[figure] = figures + figure * count;
	buffer_printf(&writer.stacks, "\"");
	step(&writer, &group);
	split(&writer, &group);
	while (writer.pending.count) {
		group = writer.pending.items[--writer.pending.count];
		follow(&writer, &group);
	}
	buffer_printf(&writer.stacks, "\"");
	api_put(root, "stacks", api_take_text(&writer.stacks));
	for (int figure = 0; figure < (has_base ? FIGURES : BASE_WEIGHT); figure++)
		api_put(root, figure_names[figure],
			api_numbers(writer.figures[figure], writer.written));
	array_free(&writer.pending);
	array_free(&writer.frames);
	array_free(&writer.digits);
}
