/* "comm;root;…;leaf WEIGHT". Lines stay lists of names until they are printed, since their text
 * is many times the size of the profile. */
#include <inttypes.h>

#include "base/interner.h"
#include "base/text.h"
#include "render/format.h"

struct total {
	uint32_t path;
	int64_t weight_ns;
};

struct folder {
	const struct profile *profile;
	struct interner names, paths;
	uint32_t *names_by_string;
	ARRAY(uint32_t) path;
	ARRAY(struct total) totals; /* by path, from 1, until they are sorted */
};

static void push_name(struct folder *folder, uint32_t string)
{
	uint32_t *name = &folder->names_by_string[string];

	if (!*name) {
		auto_free char *text = text_make_printable(
			string ? profile_get_string(folder->profile, string) : "[unknown]");

		/* The format has no escape for its separator. */
		for (char *at = text; (at = strchr(at, ';'));)
			*at = ':';
		*name = interner_add(&folder->names, text, strlen(text) + 1);
	}
	array_push(&folder->path, *name);
}

static void fold_sample(struct folder *folder, const struct profile_sample *sample)
{
	const struct profile *profile = folder->profile;
	size_t depth, line_count;
	const uint32_t *stack = profile_get_stack(profile, sample->stack, &depth);

	folder->path.count = 0;
	push_name(folder, profile_get_labels(profile, sample->labels)->values[LABEL_COMM]);
	while (depth--) {
		const struct profile_line *lines =
			profile_get_lines(profile, stack[depth], &line_count);

		while (line_count--)
			push_name(folder,
				  profile_get_function(profile, lines[line_count].function)->name);
	}

	uint32_t path = interner_add(&folder->paths, folder->path.items,
				     folder->path.count * sizeof(uint32_t));
	struct total *total = path > folder->totals.count ? array_extend(&folder->totals, 1)
							  : &folder->totals.items[path - 1];

	total->path = path;
	total->weight_ns += sample->weight_ns;
}

static const uint32_t *get_path(const struct folder *folder, const struct total *total,
				size_t *count)
{
	const uint32_t *names = interner_get(&folder->paths, total->path, count);

	*count /= sizeof(*names);
	return names;
}

/* The byte of a path's text at @at, which is in a name that @names_left - 1 others follow. */
static int byte_at(const char *at, size_t names_left)
{
	if (*at)
		return (unsigned char)*at;
	return names_left > 1 ? ';' : '\0';
}

/* Orders paths as their text would be. */
static int compare_totals(const void *a, const void *b, void *context)
{
	const struct folder *folder = context;
	size_t a_left, b_left;
	const uint32_t *a_names = get_path(folder, a, &a_left);
	const uint32_t *b_names = get_path(folder, b, &b_left);

	for (; a_left > 1 && b_left > 1 && *a_names == *b_names; a_left--, b_left--) {
		a_names++;
		b_names++;
	}

	const char *a_text = interner_get(&folder->names, *a_names, NULL);
	const char *b_text = interner_get(&folder->names, *b_names, NULL);

	for (; *a_text && *a_text == *b_text; a_text++)
		b_text++;
	return byte_at(a_text, a_left) - byte_at(b_text, b_left);
}

static void print_total(const struct folder *folder, const struct total *total, struct buffer *out)
{
	size_t count, size;
	const uint32_t *names = get_path(folder, total, &count);

	for (size_t i = 0; i < count; i++) {
		const char *name = interner_get(&folder->names, names[i], &size);

		buffer_append(out, name, size - 1);
		buffer_append(out, i + 1 < count ? ";" : " ", 1);
	}
	buffer_printf(out, "%" PRId64 "\n", total->weight_ns);
}

int render_folded(const struct rendering *rendering, struct buffer *out)
{
	const struct profile *profile = rendering->profile;
	auto_free uint32_t *names_by_string =
		xcalloc(profile_count(profile, PROFILE_STRINGS) + 1, sizeof(uint32_t));
	struct folder folder = { .profile = profile,
				 .names = INTERNER_EMPTY,
				 .paths = INTERNER_EMPTY,
				 .names_by_string = names_by_string };
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		if (samples[i].weight_ns)
			fold_sample(&folder, &samples[i]);
	if (folder.totals.count)
		qsort_r(folder.totals.items, folder.totals.count, sizeof(struct total),
			compare_totals, &folder);
	array_foreach(total, &folder.totals)
		print_total(&folder, total, out);

	interner_clear(&folder.names);
	interner_clear(&folder.paths);
	array_free(&folder.path);
	array_free(&folder.totals);
	return 0;
}
