#include "profiles.h"

#include <errno.h>
#include <glib.h>
#include <json-c/json.h>

#include "../unit/query_fixture.h"
#include "server/query/saved.h"

int fuzz_add_parameters(struct query *query, struct cursor text, struct buffer *problem)
{
	auto_free char *parameters = fuzz_text(text);

	return query_fixture_add(query, parameters, problem);
}

static bool exists(const struct profile *profile, enum profile_table table, uint32_t id)
{
	return id && id <= profile_count(profile, table);
}

static void check_tables(const struct profile *profile)
{
	size_t count;

	for (uint32_t id = 1; exists(profile, PROFILE_STRINGS, id); id++)
		require(g_utf8_validate(profile_get_string(profile, id), -1, NULL));
	for (uint32_t id = 1; exists(profile, PROFILE_LOCATIONS, id); id++) {
		const struct profile_line *lines = profile_get_lines(profile, id, &count);

		require(profile_get_location(profile, id)->module <=
			profile_count(profile, PROFILE_MODULES));
		require(count);
		while (count--)
			require(exists(profile, PROFILE_FUNCTIONS, lines[count].function));
	}
	for (uint32_t id = 1; exists(profile, PROFILE_STACKS, id); id++) {
		const uint32_t *locations = profile_get_stack(profile, id, &count);

		while (count--)
			require(exists(profile, PROFILE_LOCATIONS, locations[count]));
	}
}

int64_t check_profile(const struct profile *profile)
{
	size_t count;
	uint64_t weight = 0;

	check_tables(profile);
	for (const struct profile_sample *sample = profile_get_samples(profile, &count); count--;
	     sample++) {
		require(exists(profile, PROFILE_STACKS, sample->stack));
		require(exists(profile, PROFILE_LABEL_SETS, sample->labels));
		if (profile_get_labels(profile, sample->labels)->kind != SAMPLE_LENGTH)
			weight += sample->weight;
	}
	return (int64_t)weight;
}

void check_json(const struct buffer *text)
{
	json_tokener *tokener = json_tokener_new();

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	require(json_object_put(json_tokener_parse_ex(tokener, text->data, text->size + 1)));
	json_tokener_free(tokener);
}

static void check_xml(const struct buffer *text)
{
	static const GMarkupParser parser;
	g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, NULL, NULL);

	require(g_markup_parse_context_parse(context, text->data, text->size, NULL) &&
		g_markup_parse_context_end_parse(context, NULL));
}

static void check_pprof(const struct buffer *bytes, int64_t weight)
{
	auto_saved_profile saved = { 0 };
	auto_buffer problem = { 0 };

	require(pprof_read(bytes->data, bytes->size, NULL, &saved, &problem) == 0);
	require(check_profile(saved.profile) == weight);
}

static void check_text(const struct buffer *text)
{
	auto_free char *line = g_strdelimit(fuzz_text(fuzz_bytes(text)), "\t\r\n", ' ');

	require(strlen(line) == text->size && fuzz_is_printable(line));
}

void check_rendering(const struct query *query, struct query_result *result)
{
	render_fn *render = query->format->render;
	int64_t weight = check_profile(result->profile);
	auto_buffer problem = { 0 };
	auto_buffer out = { 0 };
	int r = query_render(query, result, &out, &problem);

	require(r == 0 || (r == -EINVAL && problem.size));
	if (r < 0)
		return;
	if (query->focus || query->ignore)
		weight = check_profile(result->profile);
	require(check_profile(result->profile) == weight);
	if (render == render_speedscope)
		check_json(&out);
	else if (!query->format->is_binary)
		check_text(&out);
	if (render == render_svg)
		check_xml(&out);
	if (render == render_pprof && !result->base)
		check_pprof(&out, weight);
}
