#include "server/analysis/wait_sites.h"

#include <math.h>
#include <sys/param.h>

#include "profile/lengths.h"
#include "server/analysis/paths.h"

/* A sample of a wait's time or of its lengths. */
struct entry {
	const struct sample_path *trace;
	const char *state, *reason, *idle;
	uint16_t length_class;
};

static const struct label_set *labels_of(const struct sample_path *trace)
{
	return profile_get_labels(trace->profile, trace->sample->labels);
}

static const char *label_of(const struct sample_path *trace, enum label_key key)
{
	return profile_get_string(trace->profile, labels_of(trace)->values[key]);
}

static int compare_sites(const struct frames *frames, const struct entry *a, const struct entry *b)
{
	int order = strcmp(a->state, b->state) ?: strcmp(a->reason, b->reason);

	order = order ?: strcmp(a->idle, b->idle);
	return order ?: paths_compare(frames, a->trace->root, b->trace->root);
}

static int compare_entries(const void *a, const void *b, void *frames)
{
	const struct entry *one = a, *other = b;

	return compare_sites(frames, one, other) ?: one->length_class - other->length_class;
}

/* Returns the mean of the first class by which @share of the @count lengths have been passed. */
static int64_t find_percentile(const struct entry *entry, const struct entry *end, int64_t count,
			       double share)
{
	struct profile_sample class = { 0 };
	int64_t passed = 0;

	while (entry < end && (double)passed < share * (double)count) {
		class = (struct profile_sample){ 0 };
		for (uint16_t id = entry->length_class; entry < end && entry->length_class == id;
		     entry++) {
			class.count += entry->trace->sample->count;
			class.weight += entry->trace->sample->weight;
			class.longest_ns = MAX(class.longest_ns, entry->trace->sample->longest_ns);
		}
		passed += class.count;
	}
	return MIN(llround((double)class.weight * LENGTH_COUNT_ONE / (double)class.count),
		   class.longest_ns);
}

/* The entries up to @end are those of one site: its times, and then its lengths as they rise. */
static struct wait_site sum_up(const struct profile *profile, const struct entry *first,
			       const struct entry *end)
{
	struct wait_site site = { first->trace->root, first->state, first->reason, first->idle,
				  .comm = label_of(first->trace, LABEL_COMM) };
	const struct entry *lengths = first;
	int64_t length_count = 0;

	for (const struct entry *entry = first; entry < end; entry++) {
		const struct sample_path *trace = entry->trace;

		if (strcmp(site.comm, label_of(trace, LABEL_COMM)) != 0)
			site.comm = FRAMES_SEVERAL;
		if (entry->length_class) {
			length_count += trace->sample->count;
			site.longest_ns = MAX(site.longest_ns, trace->sample->longest_ns);
		} else {
			weight_add(&site.weight, trace->weight);
			site.count += trace->profile == profile ? trace->sample->count : 0;
			lengths++;
		}
	}
	site.has_lengths = length_count > 0;
	if (site.has_lengths) {
		site.median_ns = find_percentile(lengths, end, length_count, 0.5);
		site.p99_ns = find_percentile(lengths, end, length_count, 0.99);
	}
	return site;
}

static int heaviest_first(const void *a, const void *b)
{
	const struct wait_site *one = a, *other = b;

	return weight_compare(one->weight, other->weight)
		       ?: compare_numbers(other->longest_ns, one->longest_ns);
}

struct wait_site *wait_sites_list(const struct frames *frames, const struct profile *profile,
				  size_t *count)
{
	const struct sample_path *traces = frames_get_traces(frames, count);
	auto_free struct entry *entries = xcalloc(*count + 1, sizeof(*entries));
	struct entry *end = entries;
	ARRAY(struct wait_site) sites = { 0 };

	for (size_t i = 0; i < *count; i++) {
		const struct sample_path *trace = &traces[i];
		struct entry entry = { trace, label_of(trace, LABEL_STATE),
				       label_of(trace, LABEL_REASON), label_of(trace, LABEL_IDLE),
				       labels_of(trace)->length_class };

		if (label_state_bit(entry.state) != LABEL_IS_RUNNING &&
		    (!entry.length_class || trace->profile == profile))
			*end++ = entry;
	}
	qsort_r(entries, end - entries, sizeof(*entries), compare_entries, (void *)frames);
	for (const struct entry *first = entries, *next; first < end; first = next) {
		for (next = first + 1; next < end && compare_sites(frames, first, next) == 0;)
			next++;
		array_push(&sites, sum_up(profile, first, next));
	}
	array_sort(&sites, heaviest_first);
	*count = sites.count;
	return sites.items;
}
