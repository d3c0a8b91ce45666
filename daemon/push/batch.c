#include "push/batch.h"

#include <sys/param.h>

#include "base/clock.h"
#include "profile/merge.h"

struct packer {
	struct batch *batch;
	const struct protocol *protocol;
	const struct profile *profile;
	const char *host;
};

static struct push_series series_of(const struct profile *profile,
				    const struct profile_sample *sample)
{
	const uint32_t *labels = profile_get_labels(profile, sample->labels)->values;
	bool is_cpu = label_state_bit(profile_get_string(profile, labels[LABEL_STATE])) ==
		      LABEL_IS_RUNNING;

	return (struct push_series){ profile_get_string(profile, labels[LABEL_SERVICE_NAME]),
				     profile_type_find(is_cpu ? "cpu" : "offcpu"), sample, 0 };
}

static int compare_series(struct push_series a, struct push_series b)
{
	return strcmp(a.service, b.service) ?: compare_numbers(a.type, b.type);
}

static int compare_samples(const void *a, const void *b, void *profile)
{
	return compare_series(series_of(profile, a), series_of(profile, b));
}

/* Pyroscope keeps only one of a series' profiles with the same time. That makes a request harmless
 * to repeat, but the parts of one profile need times of their own. */
static ssize_t encode(const struct packer *packer, struct profile *part, struct buffer *body)
{
	struct push_parcel parcel = { .profile = part, .host = packer->host };
	size_t count;
	const struct profile_sample *samples = profile_get_samples(part, &count);
	struct push_series *series = NULL;

	profile_range(part)->start_unix_ns = profile_get_range(packer->profile)->start_unix_ns +
					     packer->batch->bodies.count * NS_PER_MS;
	for (size_t i = 0; i < count; i++) {
		struct push_series next = series_of(part, &samples[i]);

		if (!series || compare_series(*series, next) != 0) {
			series = array_extend(&parcel.series, 1);
			*series = next;
		}
		series->count++;
	}

	ssize_t size = packer->protocol->encode(&parcel, body);

	array_free(&parcel.series);
	return size;
}

/* Returns 0 if they made a request, else into how many parts they must be divided, or -errno. */
static int try_request(const struct packer *packer, const struct profile_sample *samples,
		       size_t count)
{
	if (count > packer->protocol->max_samples)
		return (int)howmany(count, packer->protocol->max_samples);

	scoped(profile) *part = profile_with_samples(packer->profile, samples, count, 0);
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
	array_push(&packer->batch->bodies, body);
	body = (struct buffer){ 0 };
	packer->batch->plain_bytes += size;
	return 0;
}

int batch_fill(struct batch *batch, const struct protocol *protocol, const struct profile *profile,
	       const char *host)
{
	struct packer packer = { batch, protocol, profile, host };
	size_t left;
	const struct profile_sample *next = profile_get_samples(profile, &left);

	if (!left)
		return 0;

	auto_free struct profile_sample *sorted = xmemdup(next, left * sizeof(*next));

	qsort_r(sorted, left, sizeof(*sorted), compare_samples, (void *)profile);
	next = sorted;
	for (size_t count = left; left;) {
		uint64_t plain_bytes = batch->plain_bytes;
		int parts = try_request(&packer, next, count);

		if (parts < 0)
			return parts;
		if (parts) {
			count = howmany(count, parts);
			continue;
		}
		next += count;
		left -= count;
		if (batch->plain_bytes - plain_bytes < BATCH_MAX_REQUEST_BYTES / 2)
			count *= 2;
		count = MIN(count, left);
	}
	return 0;
}

void batch_clear(struct batch *batch)
{
	array_foreach(body, &batch->bodies)
		buffer_clear(body);
	array_free(&batch->bodies);
	batch->plain_bytes = 0;
}
