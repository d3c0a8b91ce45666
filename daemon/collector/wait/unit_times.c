#include "collector/wait/unit_times.h"

#include <glib.h>
#include <pthread.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#define UNIT_ABSENCE_NS (600 * NS_PER_S)

enum {
	NO_REASON = REASON_COUNT /* running */
};

struct unit {
	char *name;
	uint64_t absent_ns;
	/* A busy unit's sum of waits would overflow 64 bits of nanoseconds within weeks. */
	double seconds[REASON_COUNT + 1][2];
};

struct unit_times {
	pthread_mutex_t lock;
	ARRAY(struct unit) units;
};

struct unit_times *unit_times_new(void)
{
	struct unit_times times = { .lock = PTHREAD_MUTEX_INITIALIZER };

	/* So that the metric has series before the first window. */
	array_push(&times.units, (struct unit){ .name = xstrdup("") });
	return xmemdup(&times, sizeof(times));
}

void unit_times_free(struct unit_times *times)
{
	if (!times)
		return;
	array_foreach(unit, &times->units)
		free(unit->name);
	array_free(&times->units);
	free(times);
}

static size_t find_unit(const struct unit_times *times, const char *name)
{
	size_t index = 0;

	while (index < times->units.count && strcmp(times->units.items[index].name, name) != 0)
		index++;
	return index;
}

static size_t admit_unit(struct unit_times *times, const char *name)
{
	if (find_unit(times, name) >= times->units.count &&
	    times->units.count >= UNIT_TIMES_MAX_UNITS)
		name = UNIT_TIMES_OTHERS;

	size_t index = find_unit(times, name);

	if (index == times->units.count)
		array_push(&times->units, (struct unit){ .name = xstrdup(name) });
	return index;
}

static void age_units(struct unit_times *times, uint64_t duration_ns)
{
	for (size_t i = times->units.count; i--;) {
		struct unit *unit = &times->units.items[i];

		unit->absent_ns += duration_ns;
		if (unit->absent_ns > UNIT_ABSENCE_NS) {
			free(unit->name);
			array_remove(&times->units, i, 1);
		}
	}
}

static int find_reason(const char *name)
{
	int reason = 0;

	while (reason < NO_REASON && strcmp(label_reason_names[reason], name) != 0)
		reason++;
	return reason;
}

void unit_times_add(struct unit_times *times, const struct profile *window)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(window, &count);
	/* By the ID of a unit's name: its index plus one. */
	auto_free size_t *indexes =
		xcalloc(profile_count(window, PROFILE_STRINGS) + 1, sizeof(size_t));

	pthread_mutex_lock(&times->lock);
	age_units(times, profile_get_range(window)->duration_ns);
	for (size_t i = 0; i < count; i++) {
		const struct label_set *labels = profile_get_labels(window, samples[i].labels);
		uint32_t name = labels->values[LABEL_UNIT];

		if (!sample_traits_of(labels)->is_thread_time)
			continue;
		if (!indexes[name])
			indexes[name] = admit_unit(times, profile_get_string(window, name)) + 1;

		struct unit *unit = &times->units.items[indexes[name] - 1];
		int reason = find_reason(profile_get_string(window, labels->values[LABEL_REASON]));
		bool is_idle = profile_is_idle(window, labels);

		unit->absent_ns = 0;
		unit->seconds[reason][is_idle] += (double)samples[i].weight / NS_PER_S;
	}
	pthread_mutex_unlock(&times->lock);
}

static void print_unit(const struct unit *unit, const char *metric, struct buffer *text)
{
	auto_free char *name = text_escape_label(unit->name);

	for (int reason = 0; reason <= NO_REASON; reason++) {
		const char *state = reason == NO_REASON    ? LABEL_STATE_RUNNING
				    : reason >= REASON_CPU ? LABEL_STATE_RUNNABLE
							   : LABEL_STATE_BLOCKED;

		/* Series that alerts watch start at 0, or their first rise would go unseen. */
		for (int is_idle = 0; is_idle < 2; is_idle++)
			if (!is_idle || unit->seconds[reason][is_idle])
				buffer_printf(
					text,
					"%s{unit=\"%s\",state=\"%s\",reason=\"%s\",idle=\"%s\"} %.6f\n",
					metric, name, state, label_reason_names[reason] ?: "",
					is_idle ? LABEL_TRUE : LABEL_FALSE,
					unit->seconds[reason][is_idle]);
	}
}

void unit_times_print(struct unit_times *times, const char *name, struct buffer *text)
{
	pthread_mutex_lock(&times->lock);
	array_foreach(unit, &times->units)
		print_unit(unit, name, text);
	pthread_mutex_unlock(&times->lock);
}
