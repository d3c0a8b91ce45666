#include "profile/pattern.h"

#include <glib.h>
#include <string.h>

#include "base/clock.h"

/* PCRE2 counts its steps afresh at each place where it tries a match. Anchored, with the search
 * spelled out, it has one place, so the limit holds for the whole name. */
#define BOUNDED "(*LIMIT_MATCH=1000000)(*LIMIT_HEAP=4096)\\A(?s:.*?)(?:%s\\E)"

enum {
	NAMES_PER_CLOCK_READ = 16
};

struct pattern {
	GRegex *regex;
};

static GRegex *compile(const char *text, struct buffer *why)
{
	g_autoptr(GError) error = NULL;
	GRegex *regex = g_regex_new(text, 0, 0, &error);

	if (!regex) {
		/* GLib repeats the pattern before the reason. */
		const char *colon = strrchr(error->message, ':');

		buffer_printf(why, "%s", colon && colon[1] == ' ' ? colon + 2 : "it is malformed");
	}
	return regex;
}

struct pattern *pattern_new(const char *text, struct buffer *why)
{
	if (strlen(text) > PATTERN_MAX_BYTES) {
		buffer_printf(why, "it is too long");
		return NULL;
	}
	if (!g_utf8_validate(text, -1, NULL)) {
		buffer_printf(why, "it is not UTF-8");
		return NULL;
	}

	/* Alone first, or "a)(b" would pass. */
	g_autoptr(GRegex) alone = compile(text, why);
	auto_free char *bounded = xasprintf(BOUNDED, text);
	struct pattern pattern = { alone ? compile(bounded, why) : NULL };

	return pattern.regex ? xmemdup(&pattern, sizeof(pattern)) : NULL;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern)
		g_regex_unref(pattern->regex);
	free(pattern);
}

static bool *match_functions(const struct pattern *pattern, const struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_FUNCTIONS);
	auto_free bool *matches = xcalloc(count + 1, sizeof(bool));
	uint64_t deadline_ns =
		clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + PATTERN_MAX_CPU_MS * NS_PER_MS;

	for (uint32_t id = 1; id <= count; id++) {
		const char *name =
			profile_get_string(profile, profile_get_function(profile, id)->name);
		g_autoptr(GError) error = NULL;

		matches[id] = g_regex_match_full(pattern->regex, name, -1, 0, 0, NULL, &error);
		if (error || (id % NAMES_PER_CLOCK_READ == 0 &&
			      clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > deadline_ns))
			return NULL;
	}
	return take_ptr(matches);
}

bool *pattern_match_stacks(const struct pattern *pattern, const struct profile *profile)
{
	auto_free bool *functions = match_functions(pattern, profile);
	size_t count;

	if (!functions)
		return NULL;

	auto_free bool *locations =
		xcalloc(profile_count(profile, PROFILE_LOCATIONS) + 1, sizeof(bool));
	bool *stacks = xcalloc(profile_count(profile, PROFILE_STACKS) + 1, sizeof(bool));

	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_LOCATIONS); id++) {
		const struct profile_line *lines = profile_get_lines(profile, id, &count);

		while (count--)
			locations[id] |= functions[lines[count].function];
	}
	for (uint32_t id = 1; id <= profile_count(profile, PROFILE_STACKS); id++) {
		const uint32_t *stack = profile_get_stack(profile, id, &count);

		while (count--)
			stacks[id] |= locations[stack[count]];
	}
	return stacks;
}
