#include "sample_profiles.h"

#include <glib.h>
#include <stdio.h>

#include "profile/runtime_notes.h"
#include "server/render/format.h"

static uint32_t parse_frame(struct profile *profile, char *frame)
{
	char *path = strchr(frame, '@');

	if (!path)
		return profile_intern_gap(profile, frame);
	*path++ = '\0';

	struct profile_module module = { .path = profile_intern_string(profile, path) };
	struct profile_location location = { .address = g_str_hash(frame),
					     .module = profile_intern_module(profile, &module),
					     .unnamed = strspn(frame, "?") };

	if (strcmp(path, "[kernel]") == 0)
		location.kind = FRAME_KERNEL;
	location.runtime = profile_intern_string(profile, runtime_notes_implied_by(path));

	struct profile_function function = { .name = profile_intern_string(
						     profile, frame + location.unnamed) };
	struct profile_line line = { .function = profile_intern_function(profile, &function) };

	return profile_intern_location(profile, &location, &line, 1);
}

void sample_add(struct profile *profile, const char *stack, const char *labels, int64_t weight)
{
	char **frames = g_strsplit(stack, " ", 0), **pairs = g_strsplit(labels, " ", 0);
	size_t depth = g_strv_length(frames);
	auto_free uint32_t *locations = xcalloc(depth, sizeof(*locations));
	struct label_set set = { 0 };

	for (size_t i = 0; i < depth; i++)
		locations[depth - 1 - i] = parse_frame(profile, frames[i]);
	for (char **pair = pairs; *pair; pair++) {
		char *value = *pair;
		int key = label_find(strsep(&value, "="));

		assert_true(key >= 0);
		set.values[key] = label_table[key].is_number
					  ? strtoul(value, NULL, 10) + 1
					  : profile_intern_string(profile, value);
	}
	profile_add(profile, profile_intern_stack(profile, locations, depth), &set, 1, weight);
	g_strfreev(frames);
	g_strfreev(pairs);
}

struct profile *sample_random_profile(size_t count)
{
	static const char *const names[] = { "f", "f.cold", "f2", "g", "~g" };
	struct profile *profile = profile_new();

	while (count--) {
		auto_buffer stack = { 0 };
		long pid = random() % 5, state = random() % 3;
		auto_free char *cpu = state ? xstrdup("") : xasprintf(" cpu=%ld", random() % 4);
		auto_free char *labels =
			xasprintf("pid=%ld tid=%ld comm=p%ld state=%s%s", pid, random() % 200, pid,
				  label_table[LABEL_STATE].choices[state], cpu);

		buffer_printf(&stack, "main@/bin/p%ld", pid);
		for (long depth = random() % 24; depth; depth--)
			buffer_printf(&stack, " %s@/lib/l.so", names[random() % COUNT_OF(names)]);
		sample_add(profile, stack.data, labels, 1 + random() % 1000000);
	}
	return profile;
}

const char *sample_label(const struct profile *profile, const struct profile_sample *sample,
			 enum label_key key)
{
	static char number[16];
	uint32_t value = profile_get_labels(profile, sample->labels)->values[key];

	if (!value || !label_table[key].is_number)
		return profile_get_string(profile, value);
	snprintf(number, sizeof(number), "%u", value - 1);
	return number;
}

int64_t sample_weight(const struct profile *profile, enum label_key key, const char *value)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	int64_t weight = 0;

	for (size_t i = 0; i < count; i++)
		if (!value || strcmp(sample_label(profile, &samples[i], key), value) == 0)
			weight += samples[i].weight;
	return weight;
}

char *sample_folded(const struct profile *profile)
{
	struct buffer text = { 0 };

	assert_int_equal(render_folded(&(struct rendering){ .profile = profile,
							    .type = profile_type_find("wall") },
				       &text),
			 0);
	return text.data ?: xstrdup("");
}

char *sample_comments(const struct profile *profile)
{
	struct buffer text = { 0 };
	size_t count;
	const uint32_t *comments = profile_get_comments(profile, &count);

	for (size_t i = 0; i < count; i++)
		buffer_printf(&text, "%s\n", profile_get_string(profile, comments[i]));
	return text.data ?: xstrdup("");
}
