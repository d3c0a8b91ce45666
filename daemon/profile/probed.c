#include "profile/probed.h"

#include "base/alloc.h"

size_t probed_functions_find(const struct probed_functions *functions, const char *name)
{
	for (size_t i = 0; i < functions->list.count; i++)
		if (strcmp(functions->list.items[i].name, name) == 0)
			return i;
	return 0;
}

struct probed_functions probed_functions_copy(const struct probed_functions *functions)
{
	struct probed_functions copy = { 0 };

	array_foreach(function, &functions->list)
		array_push(&copy.list,
			   (struct probed_function){ xstrdup(function->name), function->untimed });
	return copy;
}

void probed_functions_clear(struct probed_functions *functions)
{
	array_foreach(function, &functions->list)
		free(function->name);
	array_free(&functions->list);
}

struct probe_request probe_request_copy(const struct probe_request *request)
{
	struct probe_request copy = { 0 };

	if (request->function)
		copy.function = xstrdup(request->function);
	array_foreach(event, &request->events)
		array_push(&copy.events, xstrdup(*event));
	return copy;
}

void probe_request_clear_copy(struct probe_request *copy)
{
	array_foreach(event, &copy->events)
		free((char *)*event);
	array_free(&copy->events);
	free((char *)take_ptr(copy->function));
}
