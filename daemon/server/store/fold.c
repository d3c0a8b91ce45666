#include "server/store/fold.h"

#include <sys/param.h>
#include <xxhash.h>

#include "server/store/sums.h"

enum {
	CLASSES = SAMPLE_KINDS * (LABEL_ANY_STATE + 1) * 2
};

struct light_site {
	uint32_t site, stack, group;
	uint16_t class, depth;
	uint64_t weight, path;
};

struct folding {
	struct names *names;
	uint64_t least_ns[CLASSES];
	ARRAY(struct light_site) sites;
	uint64_t *blurred; /* by location: a hash of what is left of it, or 0 until it is needed */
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

static void list_sites(struct folding *folding, const uint64_t *weights,
		       const uint32_t *label_groups)
{
	struct names *names = folding->names;
	uint32_t label_count = names_count(names, NAMES_LABELS);
	auto_free uint16_t *classes = xcalloc(label_count + 1, sizeof(*classes));
	struct names_record record;

	for (uint32_t labels = 1; labels <= label_count; labels++) {
		struct site_facts facts = draft_site_facts(names, labels);

		classes[labels] =
			(facts.kind * (LABEL_ANY_STATE + 1) + facts.state) * 2 + facts.is_idle;
	}
	for (uint32_t site = 1; site <= names_count(names, NAMES_SITES); site++) {
		if (!weights[site])
			continue;
		names_get(names, NAMES_SITES, site, &record);

		struct light_site light = { .site = site,
					    .stack = (uint32_t)record.fields[1],
					    .group = label_groups[record.fields[0]],
					    .class = classes[record.fields[0]],
					    .weight = weights[site],
					    .path = record.fields[1] };

		names_get(names, NAMES_STACKS, light.stack, &record);
		light.depth = (uint16_t)record.count;
		folding->least_ns[light.class] += light.weight;
		array_push(&folding->sites, light);
	}
}

static uint64_t blurred_path(struct folding *folding, const struct light_site *site)
{
	struct names_record stack, location;

	names_get(folding->names, NAMES_STACKS, site->stack, &stack);
	for (size_t i = 0; i < site->depth; i++) {
		uint64_t *blurred = &folding->blurred[stack.fields[i]];

		if (!*blurred) {
			names_get(folding->names, NAMES_LOCATIONS, (uint32_t)stack.fields[i],
				  &location);
			fold_blur(&location);
			*blurred = XXH3_64bits(location.fields, location.count * sizeof(uint64_t));
		}
		stack.fields[i] = *blurred;
	}
	return XXH3_64bits(stack.fields, site->depth * sizeof(uint64_t));
}

/* Gives @depth to the sites of at least that depth whose path is heavy enough, and leaves the
 * others on the list. */
static void settle(struct folding *folding, uint16_t depth, uint16_t *depths)
{
	struct map weights = MAP_OF(uint64_t[2], uint64_t);
	size_t left = 0;

	array_foreach(site, &folding->sites) {
		if (depth != FOLD_WHOLE && site->depth < depth)
			continue;
		if (depth != FOLD_WHOLE) {
			site->depth = depth;
			site->path = blurred_path(folding, site);
		}
		*(uint64_t *)map_put(&weights, (uint64_t[]){ site->group, site->path }, NULL) +=
			site->weight;
	}
	array_foreach(site, &folding->sites) {
		const uint64_t *weight = map_get(&weights, (uint64_t[]){ site->group, site->path });

		if (weight && (depth == 1 || *weight >= folding->least_ns[site->class]))
			depths[site->site] = depth;
		else
			folding->sites.items[left++] = *site;
	}
	folding->sites.count = left;
	map_clear(&weights);
}

int fold_plan(sqlite3 *database, const struct chapter *chapter, struct names *names,
	      uint64_t divisor, const uint32_t *label_groups, uint16_t **out)
{
	size_t count = names_count(names, NAMES_SITES) + 1;
	auto_free uint64_t *weights = xcalloc(count, sizeof(*weights));
	auto_free uint64_t *blurred =
		xcalloc(names_count(names, NAMES_LOCATIONS) + 1, sizeof(*blurred));
	struct folding folding = { .names = names, .blurred = blurred };
	uint16_t deepest = 0;

	for (int part = 0; part < SAMPLE_PARTS; part++) {
		int r = weigh_part(database, chapter, names, part, weights);

		if (r < 0)
			return r;
	}

	uint16_t *depths = xcalloc(count, sizeof(*depths));

	list_sites(&folding, weights, label_groups);
	for (int i = 0; i < CLASSES; i++)
		folding.least_ns[i] /= divisor;
	settle(&folding, FOLD_WHOLE, depths);
	array_foreach(site, &folding.sites)
		deepest = MAX(deepest, site->depth);
	for (uint16_t depth = deepest; depth; depth--)
		settle(&folding, depth, depths);
	array_free(&folding.sites);
	*out = depths;
	return 0;
}
