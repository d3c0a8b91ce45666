#include "server/push/batch.h"

#include <assert.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/clock.h"
#include "profile/merge.h"

/* Makes the requests of one series. */
struct packer {
	push_batch *batch;
	const struct protocol *protocol;
	const struct profile *profile;
	struct push_series series;
	size_t part_count; /* so far */
};

/* Leaves the host and the profile out. */
static struct push_series series_of(const struct profile *profile,
				    const struct profile_sample *sample)
{
	const struct label_set *set = profile_get_labels(profile, sample->labels);
	const uint32_t *labels = set->values;
	unsigned state = label_state_bit(profile_get_string(profile, labels[LABEL_STATE]));

	return (struct push_series){
		.service = profile_get_string(profile, labels[LABEL_SERVICE_NAME]),
		.k8s_namespace = profile_get_string(profile, labels[LABEL_K8S_NAMESPACE]),
		.type = profile_type_find_pushed(set->kind, state),
	};
}

static int compare_series(const void *first, const void *second, void *profile)
{
	struct push_series a = series_of(profile, first), b = series_of(profile, second);

	if (a.type != b.type)
		return compare_numbers(a.type, b.type);
	return strcmp(a.service, b.service) ?: strcmp(a.k8s_namespace, b.k8s_namespace);
}

static uint64_t hash_series(const struct push_series *series)
{
	auto_free char *name =
		xasprintf("%s/%s/%s", series->type->name, series->k8s_namespace, series->service);

	return XXH3_64bits(name, strlen(name));
}

/* Pyroscope's compaction keeps only one of a series' profiles with the same time, so the parts of
 * a profile need times of their own. */
static ssize_t encode(const struct packer *packer, struct profile *part, struct buffer *body)
{
	struct push_series series = packer->series;

	profile_range(part)->start_unix_ns =
		profile_get_range(packer->profile)->start_unix_ns + packer->part_count * NS_PER_MS;
	series.profile = part;
	return packer->protocol->encode(&series, body);
}

/* Returns 0 if they made a request, else into how many parts they must be divided, or -errno. */
static int try_request(struct packer *packer, const struct profile_sample *samples, size_t count)
{
	size_t part_count = howmany(count, packer->protocol->max_samples);

	if (part_count > 1)
		return (int)part_count;

	scoped(profile) *part = profile_with_samples(packer->profile, samples, count,
						     LABEL_BIT(LABEL_SERVICE_NAME));
	auto_buffer body = { 0 };
	ssize_t size = encode(packer, part, &body);

	if (size > BATCH_MAX_REQUEST_BYTES && count > 1)
		return (int)MIN(count, (size_t)size / BATCH_MAX_REQUEST_BYTES + 1);
	if (size > BATCH_MAX_REQUEST_BYTES) {
		scoped(profile) *bare = profile_new();

		profile_merge(bare, part, &(struct selection){ .drops_stacks = true });
		body.size = 0;
		size = encode(packer, bare, &body);
	}
	if (size < 0)
		return (int)size;

	struct push_request *request = array_extend(packer->batch, 1);

	/* A copy has none of the spare room that compression asked for. */
	buffer_append(&request->body, body.data, body.size);
	request->plain_bytes = size;
	request->series_hash = hash_series(&packer->series);
	packer->part_count++;
	return 0;
}

static int pack_series(struct packer *packer, const struct profile_sample *next, size_t left)
{
	for (size_t count = left; left;) {
		int parts = try_request(packer, next, count);

		if (parts < 0)
			return parts;
		if (parts) {
			count = howmany(count, parts);
			continue;
		}
		next += count;
		left -= count;
		if (packer->batch->items[packer->batch->count - 1].plain_bytes <
		    BATCH_MAX_REQUEST_BYTES / 2)
			count *= 2;
		count = MIN(count, left);
	}
	return 0;
}

int batch_fill(push_batch *batch, const struct protocol *protocol, const struct profile *profile,
	       const char *host)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	if (!count)
		return 0;

	auto_free struct profile_sample *sorted = xmemdup(samples, count * sizeof(*samples));

	qsort_r(sorted, count, sizeof(*sorted), compare_series, (void *)profile);
	for (size_t start = 0, end = 0; start < count; start = end) {
		struct packer packer = { batch, protocol, profile,
					 .series = series_of(profile, &sorted[start]) };

		assert(packer.series.type);
		packer.series.host = host;
		while (end < count &&
		       !compare_series(&sorted[start], &sorted[end], (void *)profile))
			end++;

		int r = pack_series(&packer, sorted + start, end - start);

		if (r < 0)
			return r;
	}
	return 0;
}

size_t batch_size_bytes(const push_batch *batch)
{
	size_t size_bytes = batch->capacity * sizeof(*batch->items);

	array_foreach(request, batch)
		size_bytes += request->body.capacity;
	return size_bytes;
}

void batch_clear(push_batch *batch)
{
	array_foreach(request, batch)
		buffer_clear(&request->body);
	array_free(batch);
}
