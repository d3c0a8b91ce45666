#include "profile/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <pcre2.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/map.h"

enum {
	MAX_STEPS_PER_NAME = 2000000,
	MAX_HEAP_KB = 4096,
	/* One step can scan a whole name. */
	STEPS_PER_CHECK = 1024,
	NAMES_PER_CHECK = 64,
	REMEMBERED_STEPS = 16 * STEPS_PER_CHECK,
};

struct verdict {
	bool is_match;
	uint64_t cost_ns;
};

struct pattern {
	pcre2_code *code;
	/* Those of the names that were costly, by their hashes, so that a query that is interrupted
	 * need not match them again. */
	struct map verdicts;
};

/* One pass over the names of a profile. */
struct search {
	struct pattern *pattern;
	pcre2_match_context *context;
	pcre2_match_data *data;
	uint64_t deadline_ns; /* of the thread's CPU time, as is the next */
	uint64_t name_start_ns;
	uint32_t name_steps;
};

struct pattern *pattern_new(const char *text, struct buffer *why)
{
	if (strlen(text) > PATTERN_MAX_BYTES) {
		buffer_printf(why, "it is too long");
		return NULL;
	}

	/* PCRE2's own limit starts afresh at each place in a name, and knows no clock. So it calls
	 * out before each step. */
	const uint32_t options =
		PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
	struct pattern pattern = { .verdicts = MAP_OF(uint64_t, struct verdict) };
	PCRE2_UCHAR reason[256];
	size_t offset;
	int error;

	pattern.code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &error,
				     &offset, NULL);
	if (pattern.code)
		return xmemdup(&pattern, sizeof(pattern));
	pcre2_get_error_message(error, reason, sizeof(reason));
	buffer_printf(why, "%s", reason);
	return NULL;
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_code_free(pattern->code);
	map_clear(&pattern->verdicts);
	free(pattern);
}

static uint64_t cpu_time_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static bool must_stop(const struct search *search)
{
	return cpu_time_ns() > search->deadline_ns || interrupt_is_requested();
}

static int on_step(pcre2_callout_block *block, void *context)
{
	struct search *search = context;

	(void)block;
	if (++search->name_steps % STEPS_PER_CHECK)
		return 0;
	if (search->name_steps == STEPS_PER_CHECK)
		search->name_start_ns = cpu_time_ns();
	return search->name_steps > MAX_STEPS_PER_NAME || must_stop(search) ? PCRE2_ERROR_CALLOUT
									    : 0;
}

/* Returns 1 for a match, 0 for none, or -1 if it gave up. */
static int match_name(struct search *search, const char *name)
{
	struct map *verdicts = &search->pattern->verdicts;
	size_t length = strlen(name);
	uint64_t hash = XXH3_64bits(name, length);
	struct verdict *verdict = map_get(verdicts, &hash);

	if (verdict) {
		search->deadline_ns -= MIN(verdict->cost_ns, search->deadline_ns);
		return verdict->is_match;
	}
	search->name_steps = 0;

	int r = pcre2_match(search->pattern->code, (PCRE2_SPTR)name, length, 0, 0, search->data,
			    search->context);

	if (r < 0 && r != PCRE2_ERROR_NOMATCH)
		return -1;
	if (search->name_steps >= REMEMBERED_STEPS) {
		verdict = map_put(verdicts, &hash, NULL);
		*verdict = (struct verdict){ r >= 0, cpu_time_ns() - search->name_start_ns };
	}
	return r >= 0;
}

static bool *match_names(struct search *search, const struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_FUNCTIONS);
	auto_free bool *matches = xcalloc(count + 1, sizeof(bool));

	for (uint32_t id = 1; id <= count; id++) {
		const char *name =
			profile_get_string(profile, profile_get_function(profile, id)->name);
		int r = match_name(search, name);

		if (r < 0 || (id % NAMES_PER_CHECK == 0 && must_stop(search)))
			return NULL;
		matches[id] = r;
	}
	return take_ptr(matches);
}

static bool *match_functions(struct pattern *pattern, const struct profile *profile)
{
	struct search search = { .pattern = pattern,
				 .context = pcre2_match_context_create(NULL),
				 .data = pcre2_match_data_create(1, NULL),
				 .deadline_ns = cpu_time_ns() + PATTERN_MAX_CPU_MS * NS_PER_MS };

	if (!search.context || !search.data)
		abort();
	pcre2_set_callout(search.context, on_step, &search);
	pcre2_set_heap_limit(search.context, MAX_HEAP_KB);

	bool *matches = match_names(&search, profile);

	pcre2_match_data_free(search.data);
	pcre2_match_context_free(search.context);
	return matches;
}

bool *pattern_match_stacks(struct pattern *pattern, const struct profile *profile)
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
