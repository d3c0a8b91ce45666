#include "collector/probe/targets.h"

#include <errno.h>
#include <glib.h>

#include "base/text.h"
#include "collector/probe/binary.h"
#include "collector/probe/refusal.h"
#include "collector/probe/tracepoints.h"

/* Each finishes "No times for X, since". */
static const char *const UNTIMED[HAZARD_COUNT] = {
	[HAZARD_SWITCHES_STACKS] = "its file switches stacks, which a return probe would crash",
	[HAZARD_EXCEPTIONS] =
		"a return probe would break the exceptions or panics that its file can throw",
	[HAZARD_RUNTIME] = "its runtime reads return addresses, which a return probe would change",
	[HAZARD_LOADER] = "it is part of the dynamic loader, which reads return addresses",
	[HAZARD_GO] = "a return probe would crash a Go program",
	[HAZARD_RETURN_ADDRESS] =
		"it depends on its return address, which a return probe would change",
	[HAZARD_CALLS_BACK] =
		"it may call code that throws, and a return probe would break exceptions",
	[HAZARD_OPAQUE] =
		"its calls cannot all be followed, and a return probe would break exceptions",
	[HAZARD_LOOPS] =
		"it jumps back to its first instruction, and each such round counts as a call",
};

enum {
	LISTED_OMISSIONS = 5
};

struct inode {
	uint64_t device, number;
};

struct search {
	struct objects *objects;
	struct targets targets;
	ARRAY(struct inode) inodes; /* of the targets' files */
	struct tracepoints tracepoints;
	struct buffer *problem;
};

/* Returns the index of the file, and takes its descriptor if it is new. */
static size_t add_file(struct search *search, struct binary *binary)
{
	const struct located_facts *facts = &binary->file.facts;

	array_foreach(known, &search->inodes)
		if (known->device == facts->device && known->number == facts->inode)
			return known - search->inodes.items;
	array_push(&search->inodes, (struct inode){ facts->device, facts->inode });
	array_push(&search->targets.files,
		   (struct target_file){ take_fd(&binary->file.fd),
					 text_make_printable(facts->path),
					 binary->sites.summary.is_program });
	return search->inodes.count - 1;
}

/* Copies the name of @site. */
static int add_site(struct search *search, struct target_site site)
{
	array_foreach(known, &search->targets.sites)
		if (known->kind == site.kind && known->tracepoint_id == site.tracepoint_id &&
		    known->file == site.file && known->offset == site.offset)
			return 0;
	if (search->targets.sites.count == TARGETS_MAX_SITES)
		return refusal_add(
			search->problem, -EINVAL,
			"With %.300s the request needs more than %d probes, which is the limit.",
			site.name, TARGETS_MAX_SITES);
	site.name = site.kind == SITE_MARKER ? text_make_printable(site.name) : xstrdup(site.name);
	array_push(&search->targets.sites, site);
	return 0;
}

static int refuse_marker(const struct binary *binary, const char *marker, struct buffer *problem)
{
	auto_nearest nearest = { .wanted = marker };

	if (!binary->sites.list.count)
		return refusal_add(problem, -EINVAL, "%.300s has no USDT markers.", binary->name);
	array_foreach(site, &binary->sites.list)
		nearest_offer(&nearest, site->name);
	refusal_add(problem, 0, "%.300s has no marker \"%.200s\"", binary->name, marker);
	refusal_add_nearest(problem, &nearest);
	return refusal_add(problem, -EINVAL, ", and `dwell events BINARY` lists them all.");
}

static int add_marker(struct search *search, const char *event)
{
	const char *start = event + strlen(BINARY_MARKER_PREFIX), *last = strrchr(start, ':');
	const char *colon = last ? memrchr(start, ':', last - start) : NULL;

	if (!colon || colon == start)
		return refusal_add(
			search->problem, -EINVAL,
			"\"%.300s\" is not of the form usdt:BINARY:PROVIDER:NAME, which `dwell events BINARY` prints.",
			event);

	auto_free char *name = xasprintf("%.*s", (int)(colon - start), start);
	scoped(binary) *binary = NULL;
	int r = binary_new(search->objects, name, NULL, &binary, search->problem);
	bool is_found = false;

	if (r < 0)
		return r;

	size_t file = add_file(search, binary);

	array_foreach(site, &binary->sites.list) {
		if (r < 0 || strcmp(site->name, colon + 1) != 0)
			continue;
		is_found = true;
		r = site->facts.fault
			    ? binary_refuse_site(binary, site, search->problem)
			    : add_site(search,
				       (struct target_site){
					       .kind = SITE_MARKER,
					       .name = (char *)event,
					       .file = file,
					       .offset = site->facts.offset,
					       .semaphore_offset = site->facts.semaphore_offset });
	}
	return is_found ? r : refuse_marker(binary, colon + 1, search->problem);
}

static int add_event(struct search *search, const char *event)
{
	struct target_site site = { .kind = SITE_TRACEPOINT, .name = (char *)event };
	int r = 0;

	if (g_str_has_prefix(event, BINARY_MARKER_PREFIX))
		return add_marker(search, event);
	if (strcmp(event, PAGE_FAULTS_EVENT) == 0)
		return add_site(search,
				(struct target_site){ .kind = SITE_PAGE_FAULT, .name = site.name });
	if (!search->tracepoints.directory)
		r = tracepoints_read(&search->tracepoints, TRACEPOINTS_MOUNTS, search->problem);
	if (r == 0)
		r = tracepoints_find(&search->tracepoints, event, &site.tracepoint_id,
				     search->problem);
	return r ?: add_site(search, site);
}

static int refuse_glob(const struct binary *binary, const char *glob, struct buffer *problem)
{
	auto_nearest nearest = { .wanted = glob };

	if (binary->sites.list.count)
		return binary_refuse_site(binary, binary->sites.list.items, problem);
	array_foreach(hint, &binary->sites.hints)
		nearest_offer(&nearest, *hint);
	refusal_add(problem, 0, "No function in %.300s matches \"%.200s\"", binary->name, glob);
	refusal_add_nearest(problem, &nearest);
	if (binary->sites.summary.is_stripped)
		buffer_printf(
			problem,
			"; the file is stripped, so without its debug symbols only what it exports has a name");
	return refusal_add(problem, -EINVAL,
			   "; " BINARY_NOT_COUNTED ", nor calls that were inlined.");
}

/* Lists each name once. It has times only if all its places can. */
static void list_functions(const struct object_sites *sites, struct probed_functions *functions)
{
	struct probed_function *last = NULL;

	array_foreach(site, &sites->list) {
		if (site->facts.fault)
			continue;
		if (!last || strcmp(last->name, site->name) != 0) {
			last = array_extend(&functions->list, 1);
			last->name = xstrdup(site->name);
		}
		if (!last->untimed || site->facts.hazard == HAZARD_LOOPS)
			last->untimed = UNTIMED[site->facts.hazard];
	}
}

/* One sentence for each reason. A label or a cold piece is no function, so nobody misses it. */
static void list_omissions(const struct object_sites *sites, struct targets *targets)
{
	for (enum site_fault fault = FAULT_NONE + 1; fault < FAULT_COUNT; fault++) {
		auto_buffer names = { 0 };
		const char *last = "";
		size_t count = 0;

		array_foreach(site, &sites->list) {
			if (site->facts.fault != fault || strcmp(site->name, last) == 0)
				continue;
			last = site->name;
			if (count++ < LISTED_OMISSIONS)
				refusal_add(&names, 0, "%s%.100s", names.size ? ", " : "", last);
		}
		if (count > LISTED_OMISSIONS)
			buffer_printf(&names, " and %zu more", count - LISTED_OMISSIONS);
		if (count && fault != FAULT_NO_ENTRY)
			array_push(&targets->omissions,
				   xasprintf("No probe on %s, since %s%s.", names.data,
					     count > 1 ? "in each case " : "",
					     binary_describe_fault(fault)));
	}
}

/* A path may hold colons, as a glob may. Returns the one between them, or NULL. */
static const char *find_separator(struct objects *objects, const char *function)
{
	const char *first = strchr(function, ':'), *slash = strrchr(function, '/');
	const char *later = first && slash > first ? strchr(slash, ':') : NULL;
	struct located_file file;

	if (!later)
		return first;

	auto_free char *path = xasprintf("%.*s", (int)(later - function), function);

	if (objects_locate(objects, path, &file) < 0)
		return first;
	fd_close(&file.fd);
	fd_close(&file.root_fd);
	return later;
}

static int add_functions(struct search *search, const char *function)
{
	const char *colon = find_separator(search->objects, function);

	if (!colon || colon == function || !colon[1])
		return refusal_add(
			search->problem, -EINVAL,
			"\"%.300s\" is not of the form BINARY:GLOB, such as libc:fsync or ./server:parse_*.",
			function);

	auto_free char *name = xasprintf("%.*s", (int)(colon - function), function);
	struct probed_functions *functions = &search->targets.functions;
	scoped(binary) *binary = NULL;
	int r = binary_new(search->objects, name, colon + 1, &binary, search->problem);

	if (r < 0)
		return r;
	list_functions(&binary->sites, functions);

	size_t count = binary->sites.summary.unlisted_count + functions->list.count;

	if (!count)
		return refuse_glob(binary, colon + 1, search->problem);
	if (count > PROBE_MAX_FUNCTIONS || binary->sites.summary.unlisted_count)
		return refusal_add(
			search->problem, -EINVAL,
			"\"%.200s\" matches %zu functions in %.300s, and the limit is %d; narrow it.",
			colon + 1, count, name, PROBE_MAX_FUNCTIONS);

	size_t file = add_file(search, binary);

	list_omissions(&binary->sites, &search->targets);
	array_foreach(listed, &functions->list)
		array_foreach(site, &binary->sites.list)
			if (r == 0 && !site->facts.fault && strcmp(site->name, listed->name) == 0)
				r = add_site(search,
					     (struct target_site){ .kind = SITE_FUNCTION,
								   .name = site->name,
								   .file = file,
								   .offset = site->facts.offset,
								   .is_timed = !listed->untimed });
	return r;
}

int targets_find(struct objects *objects, const struct probe_request *request,
		 struct targets *targets, struct buffer *problem)
{
	struct search search = { .objects = objects, .problem = problem };
	int r = request->function ? add_functions(&search, request->function) : 0;

	array_foreach(event, &request->events)
		r = r ?: add_event(&search, *event);
	array_free(&search.inodes);
	tracepoints_clear(&search.tracepoints);
	if (r < 0)
		targets_clear(&search.targets);
	else
		*targets = search.targets;
	return r;
}

void targets_clear(struct targets *targets)
{
	array_foreach(file, &targets->files) {
		fd_close(&file->fd);
		free(file->path);
	}
	array_foreach(site, &targets->sites)
		free(site->name);
	array_foreach(sentence, &targets->omissions)
		free(*sentence);
	array_free(&targets->omissions);
	array_free(&targets->files);
	array_free(&targets->sites);
	probed_functions_clear(&targets->functions);
}
