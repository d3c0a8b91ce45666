#include "targets_fixture.h"

#include <errno.h>

#include "base/text.h"

struct targets found;

static struct buffer problem, names;

/* Frees the list of events. */
static int find(struct probe_request *request)
{
	targets_clear(&found);
	buffer_clear(&problem);

	int r = targets_find(fixture.objects, request, &found, &problem);

	array_free(&request->events);
	return r;
}

void find_functions(const char *function)
{
	if (find(&(struct probe_request){ .function = function }) < 0)
		fail_msg("%s: %s", function, problem.data);
}

void find_events(const char *event, ...)
{
	struct probe_request request = { 0 };
	va_list events;

	va_start(events, event);
	for (; event; event = va_arg(events, const char *))
		array_push(&request.events, event);
	va_end(events);
	if (find(&request) < 0)
		fail_msg("%s", problem.data);
}

void assert_refused(const char *event, const char *function, const char *const *phrases)
{
	struct probe_request request = { .function = function };

	if (event)
		array_push(&request.events, event);
	if (find(&request) != -EINVAL)
		fail_msg("%s is not refused: %s", event ?: function, problem.data ?: "");
	assert_int_equal(found.files.count + found.sites.count + found.functions.list.count, 0);

	auto_free char *printable = text_make_printable(problem.data);

	assert_string_equal(printable, problem.data);
	for (; *phrases; phrases++)
		if (!strstr(printable, *phrases))
			fail_msg("\"%s\" is not in: %s", *phrases, printable);
}

const char *names_of(const char *function)
{
	find_functions(function);
	buffer_clear(&names);
	array_foreach(listed, &found.functions.list)
		buffer_printf(&names, "%s%s", names.size ? "; " : "", listed->name);
	return names.data;
}

void assert_timing(const char *function, const char *reason)
{
	find_functions(function);
	array_foreach(listed, &found.functions.list)
		if (reason ? !strstr(listed->untimed ?: "", reason) : listed->untimed != NULL)
			fail_msg("%s, %s: %s", function, listed->name, listed->untimed ?: "timed");
	assert_int_not_equal(found.sites.count, 0);
	array_foreach(site, &found.sites)
		assert_int_equal(site->is_timed, !reason);
}

int targets_teardown(void **state)
{
	targets_clear(&found);
	buffer_clear(&problem);
	buffer_clear(&names);
	return fixture_teardown(state);
}
