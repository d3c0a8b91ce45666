#include "server/push/services.h"

#include <glib.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/merge.h"
#include "server/push/service_name.h"

struct service {
	uint32_t name;
	int64_t busy_ns; /* all but idle waits */
};

/* Its name would be that of its CPU or its latest work, such as kworker/u16:3. */
static bool is_kernel_thread(const struct profile *profile, const struct label_set *labels,
			     uint32_t stack)
{
	size_t depth, count;
	const uint32_t *locations = profile_get_stack(profile, stack, &depth);
	uint32_t comm = labels->values[LABEL_COMM];

	if (!depth || labels->values[LABEL_EXE] || labels->values[LABEL_SERVICE_NAME] != comm)
		return false;
	/* This also tells where the stack is lost. No program's file has such a name. */
	if (strchr(profile_get_string(profile, comm), '/'))
		return true;

	uint32_t root = locations[depth - 1];
	const struct profile_line *lines = profile_get_lines(profile, root, &count);
	uint32_t name = profile_get_function(profile, lines[count - 1].function)->name;

	return profile_location_is_hidden_kernel(profile_get_location(profile, root)) ||
	       g_str_has_prefix(profile_get_string(profile, name), "ret_from_fork");
}

/* @known remembers the answers. */
static uint32_t lasting_name(struct profile *profile, const struct label_set *labels,
			     struct map *known)
{
	uint32_t name = labels->values[LABEL_SERVICE_NAME], comm = labels->values[LABEL_COMM];
	uint64_t key = (uint64_t)name << 32 | comm;
	uint32_t *lasting = map_put(known, &key, NULL);

	if (*lasting)
		return *lasting;

	auto_free char *text = service_name_make_lasting(profile_get_string(profile, name),
							 profile_get_string(profile, comm));

	*lasting = profile_intern_string(profile, *text ? text : SERVICES_OTHER);
	return *lasting;
}

/* Returns the name of each sample's service. The caller frees that. */
static uint32_t *name_samples(struct profile *profile)
{
	struct map known = MAP_OF(uint64_t, uint32_t);
	uint32_t kernel = profile_intern_string(profile, SERVICES_KERNEL);
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	uint32_t *names = xcalloc(count, sizeof(*names));

	for (size_t i = 0; i < count; i++) {
		const struct label_set *labels = profile_get_labels(profile, samples[i].labels);

		if (is_kernel_thread(profile, labels, samples[i].stack))
			names[i] = kernel;
		else
			names[i] = lasting_name(profile, labels, &known);
	}
	map_clear(&known);
	return names;
}

static int compare_services(const void *first, const void *second)
{
	const struct service *a = first, *b = second;

	return compare_numbers(b->busy_ns, a->busy_ns) ?: compare_numbers(a->name, b->name);
}

/* Gives all but the busiest services one name. */
static void limit_names(struct profile *profile, uint32_t *names)
{
	uint32_t other = profile_intern_string(profile, SERVICES_OTHER);
	uint32_t idle = profile_intern_string(profile, LABEL_TRUE);
	size_t count, name_count = profile_count(profile, PROFILE_STRINGS) + 1;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	auto_free struct service *services = xcalloc(name_count, sizeof(*services));
	auto_free bool *is_kept = xcalloc(name_count, sizeof(*is_kept));

	for (size_t i = 0; i < count; i++) {
		bool is_idle =
			profile_get_labels(profile, samples[i].labels)->values[LABEL_IDLE] == idle;

		services[names[i]].name = names[i];
		services[names[i]].busy_ns += is_idle ? 1 : samples[i].weight;
	}
	qsort(services, name_count, sizeof(*services), compare_services);
	for (size_t i = 0; i < MIN(name_count, SERVICES_MAX - 1); i++)
		is_kept[services[i].name] = true;
	for (size_t i = 0; i < count; i++)
		names[i] = is_kept[names[i]] ? names[i] : other;
}

static void shorten_labels(struct profile *profile, struct label_set *labels)
{
	for (int key = 0; key < LABEL_COUNT; key++) {
		const char *text = profile_get_string(
			profile, label_table[key].is_number ? 0 : labels->values[key]);

		if (strlen(text) <= SERVICES_MAX_LABEL_BYTES)
			continue;

		auto_free char *fitted = text_fit(text, SERVICES_MAX_LABEL_BYTES);

		labels->values[key] = profile_intern_string(profile, fitted);
	}
}

struct profile *services_settle(struct profile *profile, uint32_t dropped_labels)
{
	auto_free uint32_t *names = name_samples(profile);
	size_t count, kept = 0;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	auto_free struct profile_sample *settled = xcalloc(count, sizeof(*settled));

	limit_names(profile, names);
	for (size_t i = 0; i < count; i++) {
		struct label_set labels = *profile_get_labels(profile, samples[i].labels);

		if (samples[i].weight <= 0)
			continue;
		labels.values[LABEL_SERVICE_NAME] = names[i];
		shorten_labels(profile, &labels);
		settled[kept] = samples[i];
		settled[kept++].labels = profile_intern_labels(profile, &labels);
	}
	return profile_with_samples(profile, settled, kept, dropped_labels);
}
