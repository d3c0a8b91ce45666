#include <sys/utsname.h>

#include "base/clock.h"
#include "base/version.h"
#include "server/http/routes/api.h"
#include "server/http/routes/json.h"

static json_object *describe_states(unsigned states)
{
	json_object *object = json_object_new_object();
	json_object *names = api_put(object, "states", json_object_new_array());

	for (const char *const *name = label_table[LABEL_STATE].choices; *name; name++)
		if (states & label_state_bit(*name))
			api_push(names, api_string(*name));
	return object;
}

static void add_types(json_object *list)
{
	for (const struct profile_type *type = profile_types; type->name; type++) {
		json_object *object = api_push(list, describe_states(type->states));

		api_put(object, "name", api_string(type->name));
		api_put(object, "counts", api_string(type->count_name));
		api_put(object, "is_probed", json_object_new_boolean(type->is_probed));
		api_put(object, "is_counted", json_object_new_boolean(type->is_counted));
		api_put(object, "is_calls", json_object_new_boolean(type->is_calls));
		api_put(object, "title", api_string(type->title));
		api_put(object, "unit", api_string(type->unit));

		json_object *labels = api_put(object, "own_labels", json_object_new_array());

		for (int key = 0; key < LABEL_COUNT; key++)
			if (sample_traits[type->kind].own_labels & LABEL_BIT(key))
				api_push(labels, api_string(label_table[key].name));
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

	for (int key = 0; key < LABEL_COUNT; key++) {
		const struct label *label = &label_table[key];
		json_object *object = api_put(labels, label->name, describe_states(label->states));

		api_put(object, "is_common", json_object_new_boolean(sample_kind_owning(key) < 0));
	}
	for (int reason = 0; reason < REASON_COUNT; reason++)
		api_put(reasons, label_reason_names[reason],
			api_string(reason < REASON_CPU ? LABEL_STATE_BLOCKED
						       : LABEL_STATE_RUNNABLE));
	api_reply(call->reply, root);
}
