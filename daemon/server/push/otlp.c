/* OTLP/HTTP: a resource for the service, with one profile. The types are named as OpenTelemetry's
 * own profiler names them, since backends look for those. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/version.h"
#include "profile/fixed_labels.h"
#include "server/push/otlp_dictionary.h"
#include "server/push/protocol.h"
#include "server/render/gzip.h"

enum {
	OWN_RESOURCE_ATTRIBUTES = 5
};

/* The semantic conventions' names. Other labels keep their own. */
static const char *const attribute_keys[LABEL_COUNT] = {
	[LABEL_THREAD] = "thread.name",        [LABEL_EXE] = "process.executable.path",
	[LABEL_CONTAINER_ID] = "container.id", [LABEL_CONTAINER_NAME] = "container.name",
	[LABEL_K8S_POD] = "k8s.pod.name",      [LABEL_K8S_NAMESPACE] = "k8s.namespace.name",
};

static Otlp__ValueType *make_type(struct otlp_dictionary *dictionary, const char *name,
				  const char *unit)
{
	Otlp__ValueType *type = otlp_new(dictionary, value_type);

	type->type_index = otlp_dictionary_add_string(dictionary, name);
	type->unit_index = otlp_dictionary_add_string(dictionary, unit);
	return type;
}

/* Windows keep no times of single samples, so each has that of its profile. Elastic's exporter
 * would skip a sample without a time. */
static Otlp__Sample *make_sample(struct otlp_dictionary *dictionary,
				 const struct profile_sample *source, int64_t value)
{
	const uint32_t *labels = profile_get_labels(dictionary->profile, source->labels)->values;
	Otlp__Sample *sample = otlp_new(dictionary, sample);

	sample->stack_index = (int32_t)source->stack;
	otlp_reserve(dictionary, sample, values, 1);
	otlp_append(sample, values, value);
	otlp_reserve(dictionary, sample, times_unix_ns, 1);
	otlp_append(sample, times_unix_ns, profile_get_range(dictionary->profile)->start_unix_ns);
	otlp_reserve(dictionary, sample, attribute_indexes, LABEL_COUNT);
	for (int key = 0; key < LABEL_COUNT; key++)
		if (labels[key])
			otlp_append(sample, attribute_indexes,
				    otlp_dictionary_add_attribute(
					    dictionary,
					    attribute_keys[key] ?: label_table[key].name,
					    profile_get_string(dictionary->profile, labels[key])));
	return sample;
}

/* A backend multiplies each value by the period. What rounding takes from one sample goes to the
 * next, so that the total is right also where windows with different periods were joined. */
static void add_samples(struct otlp_dictionary *dictionary, Otlp__Profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(dictionary->profile, &count);
	int64_t unit = profile->period ?: 1, left = unit / 2;

	otlp_reserve(dictionary, profile, samples, count);
	for (size_t i = 0; i < count; i++) {
		left += samples[i].weight;
		if (left >= unit)
			otlp_append(profile, samples,
				    make_sample(dictionary, &samples[i], left / unit));
		left %= unit;
	}
}

static Otlp__Profile *make_profile(struct otlp_dictionary *dictionary,
				   const struct push_series *series)
{
	const struct profile_range *range = profile_get_range(dictionary->profile);
	const struct profile_type *type = series->type;
	Otlp__Profile *profile = otlp_new(dictionary, profile);

	profile->start_unix_ns = range->start_unix_ns;
	profile->duration_ns = range->duration_ns;
	if (type->is_pushed_in_periods) {
		profile->sample_type = make_type(dictionary, type->otlp_name, UNIT_COUNT);
		profile->period_type = make_type(dictionary, type->weight_name, type->unit);
		profile->period = (int64_t)range->period_ns;
	} else {
		profile->sample_type = make_type(dictionary, type->otlp_name, type->unit);
	}
	add_samples(dictionary, profile);
	return profile;
}

static void describe(struct otlp_dictionary *dictionary, Otlp__Resource *resource, const char *key,
		     const char *value)
{
	Otlp__KeyValue *pair = otlp_append(resource, attributes, otlp_new(dictionary, key_value));

	pair->key = (char *)key;
	pair->value = otlp_new_value(dictionary, value);
}

/* It also has the labels host and k8s_namespace, so that one dashboard serves both protocols. */
static Otlp__Resource *make_resource(struct otlp_dictionary *dictionary,
				     const struct push_series *series)
{
	Otlp__Resource *resource = otlp_new(dictionary, resource);

	otlp_reserve(dictionary, resource, attributes, OWN_RESOURCE_ATTRIBUTES + FIXED_LABELS_MAX);
	describe(dictionary, resource, "service.name", series->service);
	describe(dictionary, resource, "host.name", series->host);
	if (!fixed_labels_find("host"))
		describe(dictionary, resource, "host", series->host);
	if (*series->k8s_namespace) {
		describe(dictionary, resource, attribute_keys[LABEL_K8S_NAMESPACE],
			 series->k8s_namespace);
		describe(dictionary, resource, label_table[LABEL_K8S_NAMESPACE].name,
			 series->k8s_namespace);
	}
	for (const struct fixed_label *label = fixed_labels_get(); label->name; label++)
		describe(dictionary, resource, label->name, label->value);
	return resource;
}

static Otlp__ResourceProfiles *make_entry(struct otlp_dictionary *dictionary,
					  const struct push_series *series)
{
	Otlp__ResourceProfiles *entry = otlp_new(dictionary, resource_profiles);
	Otlp__ScopeProfiles *group = otlp_new(dictionary, scope_profiles);

	group->scope = otlp_new(dictionary, scope);
	group->scope->name = "dwell";
	group->scope->version = DWELL_VERSION;
	otlp_reserve(dictionary, group, profiles, 1);
	otlp_append(group, profiles, make_profile(dictionary, series));

	entry->resource = make_resource(dictionary, series);
	otlp_reserve(dictionary, entry, scope_profiles, 1);
	otlp_append(entry, scope_profiles, group);
	return entry;
}

static ssize_t encode(const struct push_series *series, struct buffer *body)
{
	Otlp__Request request = OTLP__REQUEST__INIT;
	struct otlp_dictionary dictionary;
	struct gzip gzip;
	int r = gzip_start(&gzip, body);

	if (r < 0)
		return r;
	otlp_dictionary_begin(&dictionary, series->profile);
	otlp_reserve(&dictionary, &request, resource_profiles, 1);
	otlp_append(&request, resource_profiles, make_entry(&dictionary, series));
	otlp_dictionary_finish(&dictionary);
	request.dictionary = &dictionary.message;

	size_t size = otlp__request__get_packed_size(&request);

	otlp__request__pack(&request, gzip_reserve(&gzip, size));
	gzip_finish(&gzip);
	otlp_dictionary_clear(&dictionary);
	return (ssize_t)size;
}

/* OTLP lists the others. Pyroscope answers 500 while its storage is down. */
static bool is_retried(long status)
{
	return status == 429 || status == 500 || status == 502 || status == 503 || status == 504;
}

/* A message with nothing rejected is a warning. */
static bool is_partial(const struct buffer *reply, struct buffer *remark)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, reply->size, (uint8_t *)reply->data);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	bool has_rejected = partial && partial->rejected_profiles > 0;

	if (has_rejected)
		buffer_printf(remark, "rejected %" PRId64 " profiles%s", partial->rejected_profiles,
			      *partial->message ? ": " : "");
	if (partial)
		buffer_printf(remark, "%s", partial->message);
	if (response)
		otlp__response__free_unpacked(response, NULL);
	return has_rejected;
}

const struct protocol protocol_otlp = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.headers = { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" },
	.first_delay_ns = NS_PER_S,
	.longest_delay_ns = 60 * NS_PER_S,
	/* Pyroscope makes a pprof file of them, in which each sample has its own copy of its
	 * mappings, and applies its limits to that. */
	.max_samples = 3000,
	.is_retried = is_retried,
	.encode = encode,
	.is_partial = is_partial,
};
