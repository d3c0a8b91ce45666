#include <fnmatch.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "collector/probe/binary.h"
#include "collector/probe/tracepoints.h"

#define WORKER_MEMORY_BYTES ((size_t)1 << 30)

/* A glob may leave out the fields before any colon. */
static bool print_if_matched(const char *event, const char *glob)
{
	for (const char *rest = event; glob && fnmatch(glob, rest, 0) != 0; rest++)
		if (!(rest = strchr(rest, ':')))
			return false;

	auto_free char *printable = text_make_printable(event);

	puts(printable);
	return true;
}

/* Both return how many they have printed, or -errno. */
static int list_tracepoints(const char *glob, struct buffer *problem)
{
	auto_tracepoints tracepoints = { 0 };
	int r = tracepoints_read(&tracepoints, TRACEPOINTS_MOUNTS, problem);
	int count = print_if_matched(PAGE_FAULTS_EVENT, glob);

	array_foreach(name, &tracepoints.names)
		count += print_if_matched(*name, glob);
	return r ?: count;
}

static int list_markers(const char *name, const char *glob, struct buffer *problem)
{
	struct objects_options options = { .worker_memory_bytes = WORKER_MEMORY_BYTES };
	scoped(spawner) *spawner = NULL;
	scoped(objects) *objects = NULL;
	scoped(binary) *binary = NULL;
	int r = spawner_new(&spawner), count = 0;

	options.spawner = spawner;
	if (r == 0)
		r = objects_new(&options, &objects);
	if (r == 0)
		r = binary_new(objects, name, NULL, &binary, problem);
	if (r != 0)
		return r;
	array_foreach(site, &binary->sites.list) {
		auto_free char *event = xasprintf(BINARY_MARKER_PREFIX "%s:%s", name, site->name);
		auto_buffer fault = { 0 };

		if (site == binary->sites.list.items || strcmp(site[-1].name, site->name) != 0)
			count += print_if_matched(event, glob);
		if (site->facts.fault && binary_refuse_site(binary, site, &fault))
			log_warning("%s", fault.data);
	}
	return count;
}

static bool looks_like_glob(const char *word)
{
	return !strchr(word, '/') && strpbrk(word, "*?[:");
}

int command_events(const struct settings *settings)
{
	char *const *words = settings->operands.items;
	size_t count = settings->operands.count;
	bool has_binary = count && !looks_like_glob(words[0]);
	const char *glob = count > has_binary ? words[has_binary] : NULL;
	auto_buffer problem = { 0 };

	if (count > has_binary + 1U)
		return command_refuse(settings, "give at most a program or library and one glob");

	int r = has_binary ? list_markers(words[0], glob, &problem)
			   : list_tracepoints(glob, &problem);

	fflush(stdout);
	if (r < 0)
		return log_error(r, "%s", problem.data ?: strerror(-r));
	if (r == 0 && glob)
		log_info("no event matches \"%s\"", glob);
	else if (r == 0)
		log_info("%s has no USDT markers", words[0]);
	return EXIT_SUCCESS;
}
