/* OTLP/HTTP: a resource for each service, with a profile for each type. The types are named as
 * OpenTelemetry's own profiler names them, since backends look for those. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/version.h"
#include "profile/fixed_labels.h"
#include "push/otlp_dictionary.h"
#include "push/protocol.h"
#include "render/gzip.h"

enum {
	OWN_RESOURCE_ATTRIBUTES = 3,
	TYPES = 2,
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

static Otlp__Sample *make_sample(struct otlp_dictionary *dictionary,
				 const struct profile_sample *source, const int64_t *value)
{
	const uint32_t *labels = profile_get_labels(dictionary->profile, source->labels)->values;
	Otlp__Sample *sample = otlp_new(dictionary, sample);

	sample->stack_index = (int32_t)source->stack;
	sample->values = (int64_t *)value;
	sample->n_values = 1;
	otlp_reserve(dictionary, sample, attribute_indexes, LABEL_COUNT);
	for (int key = 0; key < LABEL_COUNT; key++)
		if (labels[key] && key != LABEL_SERVICE_NAME)
			otlp_append(sample, attribute_indexes,
				    otlp_dictionary_add_attribute(
					    dictionary,
					    attribute_keys[key] ?: label_table[key].name,
					    profile_get_string(dictionary->profile, labels[key])));
	return sample;
}

static Otlp__Profile *make_profile(struct otlp_dictionary *dictionary,
				   const struct push_series *series)
{
	const struct profile_range *range = profile_get_range(dictionary->profile);
	Otlp__Profile *profile = otlp_new(dictionary, profile);
	bool is_cpu = series->type->states & LABEL_IS_RUNNING;

	profile->start_unix_ns = range->start_unix_ns;
	profile->duration_ns = range->duration_ns;
	if (is_cpu) {
		profile->sample_type = make_type(dictionary, "samples", "count");
		profile->period_type = make_type(dictionary, "cpu", "nanoseconds");
		profile->period = (int64_t)range->period_ns;
	} else {
		profile->sample_type = make_type(dictionary, "off_cpu", "nanoseconds");
	}
	otlp_reserve(dictionary, profile, samples, series->count);
	for (const struct profile_sample *sample = series->samples;
	     sample < series->samples + series->count; sample++)
		otlp_append(profile, samples,
			    make_sample(dictionary, sample,
					is_cpu ? &sample->count : &sample->weight_ns));
	return profile;
}

static void describe(struct otlp_dictionary *dictionary, Otlp__Resource *resource, const char *key,
		     const char *value)
{
	Otlp__KeyValue *pair = otlp_append(resource, attributes, otlp_new(dictionary, key_value));

	pair->key = (char *)key;
	pair->value = otlp_new_value(dictionary, value);
}

/* Returns where the service's profiles go. */
static Otlp__ScopeProfiles *add_service(struct otlp_dictionary *dictionary, Otlp__Request *request,
					const char *service, const char *host)
{
	Otlp__ResourceProfiles *entry =
		otlp_append(request, resource_profiles, otlp_new(dictionary, resource_profiles));
	Otlp__Resource *resource = entry->resource = otlp_new(dictionary, resource);
	Otlp__ScopeProfiles *group = otlp_new(dictionary, scope_profiles);

	otlp_reserve(dictionary, resource, attributes, OWN_RESOURCE_ATTRIBUTES + FIXED_LABELS_MAX);
	describe(dictionary, resource, "service.name", service);
	describe(dictionary, resource, "host.name", host);
	if (!fixed_labels_find("host"))
		describe(dictionary, resource, "host", host);
	for (const struct fixed_label *label = fixed_labels_get(); label->name; label++)
		describe(dictionary, resource, label->name, label->value);

	otlp_reserve(dictionary, entry, scope_profiles, 1);
	otlp_append(entry, scope_profiles, group);
	group->scope = otlp_new(dictionary, scope);
	group->scope->name = "dwell";
	group->scope->version = DWELL_VERSION;
	otlp_reserve(dictionary, group, profiles, TYPES);
	return group;
}

static ssize_t encode(const struct push_parcel *parcel, struct buffer *body)
{
	Otlp__Request request = OTLP__REQUEST__INIT;
	Otlp__ScopeProfiles *group = NULL;
	struct otlp_dictionary dictionary;
	struct gzip gzip;
	int r = gzip_start(&gzip, body);

	if (r < 0)
		return r;
	otlp_dictionary_begin(&dictionary, parcel->profile);
	otlp_reserve(&dictionary, &request, resource_profiles, parcel->series.count);
	array_foreach(series, &parcel->series) {
		if (!group || strcmp(series->service, series[-1].service) != 0)
			group = add_service(&dictionary, &request, series->service, parcel->host);
		otlp_append(group, profiles, make_profile(&dictionary, series));
	}
	otlp_dictionary_finish(&dictionary);
	request.dictionary = &dictionary.message;

	size_t size = otlp__request__get_packed_size(&request);

	otlp__request__pack(&request, gzip_reserve(&gzip, size));
	gzip_finish(&gzip);
	otlp_dictionary_clear(&dictionary);
	return (ssize_t)size;
}

static bool is_retried(long status)
{
	return status == 429 || status == 502 || status == 503 || status == 504;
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
