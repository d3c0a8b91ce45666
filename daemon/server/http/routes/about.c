#include <sys/utsname.h>

#include "base/clock.h"
#include "base/version.h"
#include "server/http/routes/api.h"
#include "server/http/routes/json.h"

static json_object *describe_states(unsigned states, bool is_of_wakers)
{
	json_object *object = json_object_new_object();
	json_object *names = api_put(object, "states", json_object_new_array());

	for (const char *const *name = label_table[LABEL_STATE].choices; *name; name++)
		if (states & label_state_bit(*name))
			api_push(names, api_string(*name));
	api_put(object, "of_wakers", json_object_new_boolean(is_of_wakers));
	return object;
}

static void add_types(json_object *list)
{
	for (const struct profile_type *type = profile_types; type->name; type++) {
		json_object *object =
			api_push(list, describe_states(type->states, type->kind == SAMPLE_WAKER));

		api_put(object, "name", api_string(type->name));
		api_put(object, "counts", api_string(type->count_name));
		api_put(object, "is_probed", json_object_new_boolean(type->is_probed));
	}
}

static void add_formats(json_object *list)
{
	for (const struct format *format = format_table; format->name; format++) {
		json_object *object = api_push(list, json_object_new_object());

		api_put(object, "name", api_string(format->name));
		api_put(object, "summary", api_string(format->summary));
		api_put(object, "extension", api_string(format->extensions[0]));
		api_put(object, "takes_base", json_object_new_boolean(format->takes_base));
	}
}

void api_answer_about(const struct route_call *call)
{
	uint64_t uptime_ns = clock_read_ns(CLOCK_BOOTTIME) - call->sources->started_ns;
	json_object *root = json_object_new_object();
	struct utsname system;

	uname(&system);
	api_put(root, "version", api_string(DWELL_VERSION));
	api_put(root, "host", api_string(system.nodename));
	api_put(root, "uptime_ns", json_object_new_uint64(uptime_ns));
	api_put(root, "allows_probes", json_object_new_boolean(call->sources->allows_probes));
	add_types(api_put(root, "types", json_object_new_array()));
	add_formats(api_put(root, "formats", json_object_new_array()));

	json_object *labels = api_put(root, "labels", json_object_new_object());
	json_object *reasons = api_put(root, "reasons", json_object_new_object());

	for (const struct label *label = label_table; label < label_table + LABEL_COUNT; label++)
		api_put(labels, label->name, describe_states(label->states, label->is_of_waker));
	for (int reason = 0; reason < REASON_COUNT; reason++)
		api_put(reasons, label_reason_names[reason],
			api_string(reason < REASON_CPU ? LABEL_STATE_BLOCKED
						       : LABEL_STATE_RUNNABLE));
	api_reply(call->reply, root);
}
