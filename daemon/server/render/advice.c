#include "server/render/advice.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "profile/runtime_notes.h"

/* What a location is to one runtime. */
enum {
	IS_NAMED = 1 << 0,
	IS_UNNAMED = 1 << 1,
	IS_OWN = IS_NAMED | IS_UNNAMED,
	IS_INTERPRETER = 1 << 2,
	IS_TRUNCATION = 1 << 3,
};

static unsigned classify(const struct profile *profile, uint32_t id,
			 const struct runtime_note *note)
{
	const struct profile_location *location = profile_get_location(profile, id);
	size_t count;
	const struct profile_line *lines = profile_get_lines(profile, id, &count);
	const char *name = profile_get_string(
		profile, profile_get_function(profile, lines[count - 1].function)->name);

	if (!location->module)
		return strcmp(name, PROFILE_TRUNCATED) == 0 ? IS_TRUNCATION : 0;
	if (strcmp(profile_get_string(profile, location->runtime), note->runtime) == 0)
		return location->unnamed ? IS_UNNAMED : IS_NAMED;
	if (note->interpreter_function && strcmp(name, note->interpreter_function) == 0)
		return IS_INTERPRETER;
	return 0;
}

static void advise(struct profile *profile, const struct runtime_note *note)
{
	uint32_t location_count = profile_count(profile, PROFILE_LOCATIONS);
	auto_free uint8_t *classes = xcalloc(location_count + 1, 1);
	int64_t weights[ADVICE_CASES] = { 0 }, total = 0, own = 0;
	size_t count, depth;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	unsigned present = 0;

	for (uint32_t id = 1; id <= location_count; id++)
		present |= classes[id] = classify(profile, id, note);
	for (size_t i = 0; i < count && present & (IS_OWN | IS_INTERPRETER); i++) {
		const uint32_t *stack = profile_get_stack(profile, samples[i].stack, &depth);
		int64_t weight = llabs(samples[i].weight);
		unsigned has = 0;

		for (size_t j = 0; j < depth; j++)
			has |= classes[stack[j]];
		total += weight;
		own += has & (IS_OWN | IS_INTERPRETER) ? weight : 0;
		if ((has & IS_OWN) == IS_UNNAMED)
			weights[ADVISE_UNNAMED] += weight;
		if (depth > 1 && has & IS_TRUNCATION && classes[stack[depth - 2]] & IS_OWN)
			weights[ADVISE_TRUNCATED] += weight;
		if (has & IS_INTERPRETER && !(has & IS_OWN))
			weights[ADVISE_NATIVE] += weight;
	}
	/* A few such stacks remain with all flags given, as those of a child before its exec. */
	for (int i = 0; i < ADVICE_CASES; i++)
		if (weights[i] > own / 50 && note->advice[i])
			profile_add_comment(profile, "%.2f%% of the weight %s",
					    MAX(100.0 * (double)weights[i] / (double)total, 0.01),
					    note->advice[i]);
}

void advice_add_comments(struct profile *profile)
{
	for (const struct runtime_note *const *note = runtime_notes; *note; note++)
		advise(profile, *note);
}
