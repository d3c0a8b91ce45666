#include "profile/scale.h"

#include "profile/merge.h"

/* Scales one figure after another, and carries what rounding leaves over to the next. */
struct scaler {
	uint64_t numerator, denominator;
	__int128 rest, magnitude;
};

static int64_t scale(struct scaler *scaler, int64_t value)
{
	__int128 exact = (__int128)value * scaler->numerator + scaler->rest;
	__int128 scaled = exact / scaler->denominator - (exact % scaler->denominator < 0);

	scaler->rest = exact - scaled * scaler->denominator;
	if (scaler->magnitude <= INT64_MAX)
		scaler->magnitude += scaled < 0 ? -scaled : scaled;
	return (int64_t)scaled;
}

struct profile *profile_scale(const struct profile *profile, uint64_t numerator,
			      uint64_t denominator)
{
	struct scaler counts[SAMPLE_KINDS], weights[SAMPLE_KINDS];
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	auto_free struct profile_sample *scaled = xcalloc(count + 1, sizeof(*scaled));

	for (int kind = 0; kind < SAMPLE_KINDS; kind++)
		counts[kind] = weights[kind] =
			(struct scaler){ numerator, denominator, .rest = denominator / 2 };
	for (size_t i = 0; i < count; i++) {
		int kind = profile_get_labels(profile, samples[i].labels)->kind;

		scaled[i] = samples[i];
		scaled[i].count = scale(&counts[kind], samples[i].count);
		scaled[i].weight = scale(&weights[kind], samples[i].weight);
		if (counts[kind].magnitude > INT64_MAX / 2 ||
		    weights[kind].magnitude > INT64_MAX / 2)
			return NULL;
	}
	return profile_with_samples(profile, scaled, count, 0);
}
