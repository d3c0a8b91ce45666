#include "server/analysis/paths.h"

/* Equal runs are one run, so what two paths share can be passed a location at a time. */
static void skip_shared_callers(struct frames_cursor *a, struct frames_cursor *b)
{
	size_t a_left = a->locations_left, b_left = b->locations_left;

	if (a->run != b->run)
		return;
	while (a_left > 1 && b_left > 1 &&
	       a->runs_by_location[a->locations[a_left - 1]] ==
		       b->runs_by_location[b->locations[b_left - 1]]) {
		a_left--;
		b_left--;
	}
	a->locations_left = a_left;
	b->locations_left = b_left;
}

/* A separator ranks just after a semicolon in a name. */
static int rank_byte(char byte, const struct frames_cursor *rest)
{
	if (byte)
		return 2 * (unsigned char)byte;
	return frames_is_at_end(rest) ? 0 : 2 * ';' + 1;
}

int paths_compare(const struct frames *frames, struct frames_cursor a, struct frames_cursor b)
{
	uint32_t a_frame, b_frame;

	skip_shared_callers(&a, &b);
	do {
		a_frame = frames_next(&a);
		b_frame = frames_next(&b);
	} while (a_frame == b_frame && !frames_is_at_end(&a) && !frames_is_at_end(&b));
	if (!a_frame || !b_frame)
		return compare_numbers(a_frame, b_frame);

	const char *a_name = frames_get(frames, a_frame)->name;
	const char *b_name = frames_get(frames, b_frame)->name;

	for (; *a_name && *a_name == *b_name; a_name++)
		b_name++;

	int order = rank_byte(*a_name, &a) - rank_byte(*b_name, &b);

	return order ?: frames_compare(frames, a_frame, b_frame);
}

static int compare_paths(const void *a, const void *b, void *frames)
{
	return paths_compare(frames, ((const struct path *)a)->root,
			     ((const struct path *)b)->root);
}

struct path *paths_list(const struct frames *frames, size_t *count)
{
	size_t trace_count, weighty = 0;
	const struct sample_path *traces = frames_get_traces(frames, &trace_count);
	struct path *paths = xcalloc(trace_count + 1, sizeof(*paths));

	for (size_t i = 0; i < trace_count; i++)
		if (weight_size(traces[i].weight))
			paths[weighty++] = (struct path){ traces[i].root, traces[i].weight };
	qsort_r(paths, weighty, sizeof(*paths), compare_paths, (void *)frames);

	*count = 0;
	for (size_t i = 0; i < weighty; i++)
		if (*count && paths_compare(frames, paths[*count - 1].root, paths[i].root) == 0)
			weight_add(&paths[*count - 1].weight, paths[i].weight);
		else
			paths[(*count)++] = paths[i];
	return paths;
}
