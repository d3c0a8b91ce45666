#include "server/store/fold.h"

#include <sys/param.h>
#include <xxhash.h>

#include "profile/fold.h"
#include "server/store/sums.h"

/* A site's path has a step for each frame without its address and lines, and a last one for all of
 * those together. So they are the first to go. */
struct folding {
	struct names *names;
	uint64_t *blurred; /* by location: a hash of what is left of it, or 0 until it is needed */
	/* The last two stacks that were compared. Sorting mostly asks for one of them again. */
	struct decoded_stack {
		uint32_t id;
		struct names_record record;
	} left, right;
};

void fold_blur(struct names_record *location)
{
	location->fields[0] = 0;
	for (size_t i = LOCATION_FIXED_FIELDS; i < location->count; i += LOCATION_REPEATED_FIELDS)
		location->fields[i + 1] = 0;
}

static void weigh(const entry_list *entries, uint64_t *weights)
{
	array_foreach(entry, entries)
		weights[entry->key.site] += entry->weight + 1;
}

static int weigh_part(sqlite3 *database, const struct chapter *chapter, const struct names *names,
		      enum part part, uint64_t *weights)
{
	struct chapter_cursor cursor =
		chapter_cursor_over(database, chapter, PART_BIT(part), names);
	int r = sums_read(database, chapter, names, part, TALLY_KEY_LABELS, &cursor.entries[part]);

	if (r > 0)
		weigh(&cursor.entries[part], weights);
	while (r == 0 && (r = chapter_next(&cursor)) > 0) {
		r = chapter_take(&cursor, cursor.parts);
		if (r == 0)
			weigh(&cursor.entries[part], weights);
	}
	chapter_credit_runs(&cursor);
	weigh(&cursor.entries[PART_WAITING], weights);
	chapter_cursor_clear(&cursor);
	return MIN(r, 0);
}

/* The weight of a path is its share of its class. */
static void add_paths(struct fold *fold, struct names *names, const uint64_t *weights,
		      const uint32_t *label_groups)
{
	uint32_t label_count = names_count(names, NAMES_LABELS);
	auto_free uint16_t *classes = xcalloc(label_count + 1, sizeof(*classes));
	double totals[FOLD_CLASSES] = { 0 };
	struct names_record site, stack;

	for (uint32_t labels = 1; labels <= label_count; labels++) {
		struct site_facts facts = draft_site_facts(names, labels);

		classes[labels] = fold_class(facts.kind, facts.state, facts.is_idle);
	}
	for (uint32_t id = 1; id <= names_count(names, NAMES_SITES); id++)
		totals[classes[names_site_labels(names, id)]] += (double)weights[id];
	for (uint32_t id = 1; id <= names_count(names, NAMES_SITES); id++) {
		if (!weights[id])
			continue;
		names_get(names, NAMES_SITES, id, &site);
		names_get(names, NAMES_STACKS, (uint32_t)site.fields[1], &stack);

		struct fold_path path = {
			.weight = (double)weights[id] / totals[classes[site.fields[0]]],
			.group = label_groups[site.fields[0]],
			.depth = FOLD_GROUP_DEPTH + (uint32_t)stack.count + 1,
			.id = id,
			.stack = (uint32_t)site.fields[1],
		};

		array_push(&fold->paths, path);
	}
}

static uint64_t blurred_frame(struct folding *folding, uint64_t id)
{
	struct names_record location;

	if (!folding->blurred[id]) {
		names_get(folding->names, NAMES_LOCATIONS, (uint32_t)id, &location);
		fold_blur(&location);
		folding->blurred[id] =
			XXH3_64bits(location.fields, location.count * sizeof(uint64_t));
	}
	return folding->blurred[id];
}

static const uint64_t *frames_of(struct names *names, struct decoded_stack *last, uint32_t id)
{
	if (last->id != id)
		names_get(names, NAMES_STACKS, id, &last->record);
	last->id = id;
	return last->record.fields;
}

static int compare_paths(void *context, const struct fold_path *a, const struct fold_path *b,
			 uint32_t *shared_depth)
{
	struct folding *folding = context;
	const uint64_t *x = frames_of(folding->names, &folding->left, a->stack);
	const uint64_t *y = frames_of(folding->names, &folding->right, b->stack);
	uint32_t end = MIN(a->depth, b->depth) - 1, depth = FOLD_GROUP_DEPTH;

	for (; depth < end; depth++, x++, y++)
		if (*x != *y && blurred_frame(folding, *x) != blurred_frame(folding, *y))
			break;
	*shared_depth = depth + (a->stack == b->stack);
	if (depth < end)
		return compare_numbers(folding->blurred[*x], folding->blurred[*y]);
	return compare_numbers(a->depth, b->depth) ?: compare_numbers(a->stack, b->stack);
}

int fold_plan(sqlite3 *database, const struct chapter *chapter, struct names *names,
	      uint64_t divisor, const uint32_t *label_groups, uint16_t **out)
{
	size_t count = names_count(names, NAMES_SITES) + 1;
	auto_free uint64_t *weights = xcalloc(count, sizeof(*weights));
	auto_free uint64_t *blurred =
		xcalloc(names_count(names, NAMES_LOCATIONS) + 1, sizeof(*blurred));
	struct fold fold = { .compare = compare_paths,
			     .context = &(struct folding){ .names = names, .blurred = blurred },
			     .root_depth = FOLD_GROUP_DEPTH + 1,
			     .min_weight = 1 / (double)divisor,
			     .max_paths = SIZE_MAX };

	for (int part = 0; part < SAMPLE_PARTS; part++) {
		int r = weigh_part(database, chapter, names, part, weights);

		if (r < 0)
			return r;
	}
	add_paths(&fold, names, weights, label_groups);
	fold_paths(&fold);
	*out = xcalloc(count, sizeof(**out));
	array_foreach(path, &fold.paths)
		(*out)[path->id] = path->kept_depth == path->depth
					   ? FOLD_WHOLE
					   : path->kept_depth - FOLD_GROUP_DEPTH;
	array_free(&fold.paths);
	return 0;
}
