#include "server/query/saved_comments.h"

#include <glib.h>

#include "base/clock.h"
#include "server/query/moment.h"

#define RUNS "Whole runs of a command: "
/* As render/comments.c writes it. In a merged file, a name comes before it. */
#define THRESHOLD "Waits shorter than "
#define THRESHOLD_END " ms were sampled"

enum {
	MAX_RUNS = 1000 * 1000,
	MAX_THRESHOLD_MS = 3600 * 1000,
};

/* `go tool pprof` keeps one of equal comments when it merges files. The time makes them differ. */
void saved_comments_add_runs(struct profile *profile, uint32_t runs)
{
	auto_buffer start = { 0 };

	moment_print(&start, profile_get_range(profile)->start_unix_ns);
	profile_add_comment(profile, RUNS "%u, from %s.", runs, start.data);
}

static void read_threshold(struct profile_range *range, const char *comment)
{
	const char *found = strstr(comment, THRESHOLD);
	char *end;

	if (!found)
		return;

	double threshold_ms = g_ascii_strtod(found + strlen(THRESHOLD), &end);

	if (g_str_has_prefix(end, THRESHOLD_END) && threshold_ms > 0 &&
	    threshold_ms <= MAX_THRESHOLD_MS)
		range->sampled_below_ns =
			MAX(range->sampled_below_ns, (uint64_t)(threshold_ms * NS_PER_MS));
}

void saved_comments_read(struct saved_profile *saved, const char *comment)
{
	size_t count;

	if (g_str_has_prefix(comment, RUNS)) {
		uint64_t runs = strtoull(comment + strlen(RUNS), NULL, 10);

		saved->command_runs = MIN(saved->command_runs + MIN(runs, MAX_RUNS), MAX_RUNS);
		return;
	}
	read_threshold(profile_range(saved->profile), comment);
	profile_get_comments(saved->profile, &count);
	if (count < SAVED_MAX_COMMENTS)
		profile_add_comment(saved->profile, "%s", comment);
}
