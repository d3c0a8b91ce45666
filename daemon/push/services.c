#include "push/services.h"

#include <glib.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/merge.h"

/* Units that systemd and its users make for one login, connection or command. */
#define PASSING_UNIT                                                                               \
	"^(session|run|app|tmux-spawn|vte-spawn|ansible|snap)[-.].*\\d.*(\\.scope)$|"              \
	"^(run)-.*\\d.*(\\.service)$|^([^@]+@)\\d+(?:-.*)?[-:]\\d+(\\.service)$"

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

	if (!depth || labels->values[LABEL_EXE] ||
	    labels->values[LABEL_SERVICE_NAME] != labels->values[LABEL_COMM])
		return false;

	const struct profile_line *root = profile_get_lines(profile, locations[depth - 1], &count);
	uint32_t name = profile_get_function(profile, root[count - 1].function)->name;

	return g_str_has_prefix(profile_get_string(profile, name), "ret_from_fork");
}

static uint32_t lasting_name(struct profile *profile, const GRegex *passing, uint32_t name)
{
	g_autofree char *lasting = g_regex_replace(passing, profile_get_string(profile, name), -1,
						   0, "\\1\\2\\3\\4\\5\\6", 0, NULL);

	return profile_intern_string(profile, name ? lasting : SERVICES_OTHER);
}

/* Returns the name of each sample's service. The caller frees that. */
static uint32_t *name_samples(struct profile *profile)
{
	g_autoptr(GRegex) passing = g_regex_new(PASSING_UNIT, 0, 0, NULL);
	uint32_t kernel = profile_intern_string(profile, SERVICES_KERNEL);
	auto_free uint32_t *renamed =
		xcalloc(profile_count(profile, PROFILE_STRINGS) + 1, sizeof(*renamed));
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	uint32_t *names = xcalloc(count, sizeof(*names));

	for (size_t i = 0; i < count; i++) {
		const struct label_set *labels = profile_get_labels(profile, samples[i].labels);
		uint32_t name = labels->values[LABEL_SERVICE_NAME];

		if (is_kernel_thread(profile, labels, samples[i].stack))
			names[i] = kernel;
		else
			names[i] = renamed[name] =
				renamed[name] ?: lasting_name(profile, passing, name);
	}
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
		services[names[i]].busy_ns += is_idle ? 1 : samples[i].weight_ns;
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

		if (samples[i].weight_ns <= 0)
			continue;
		labels.values[LABEL_SERVICE_NAME] = names[i];
		shorten_labels(profile, &labels);
		settled[kept] = samples[i];
		settled[kept++].labels = profile_intern_labels(profile, &labels);
	}
	return profile_with_samples(profile, settled, kept, dropped_labels);
}
