#include "server/http/routes/probe_route.h"

#include <errno.h>
#include <glib.h>

static bool is_empty(const struct probe_request *request)
{
	return !request->function && !request->events.count;
}

/* A query that only reads need not repeat the names. */
static bool fits(const struct query *query, const struct probe_request *made)
{
	const struct probe_request *asked = &query->probes;
	bool wants_calls = profile_type_is_calls(query->selection.type);
	bool is_same = g_strcmp0(asked->function, made->function) == 0 &&
		       asked->events.count == made->events.count;

	for (size_t i = 0; is_same && i < asked->events.count; i++)
		is_same = strcmp(asked->events.items[i], made->events.items[i]) == 0;
	return wants_calls == (made->function != NULL) && (is_same || is_empty(asked));
}

static struct capture *start(const struct route_call *call, const struct query *query)
{
	struct capture_options options = { &query->probes, .duration_ns = query->span.next_ns };
	struct capture *capture = NULL;
	int r = capture_start(call->sources->captures, &options, query->capture_name, &capture);

	if (r == -EBUSY) {
		call->server_stats->refused++;
		reply_refuse(call->reply, MHD_HTTP_SERVICE_UNAVAILABLE,
			     "%d captures are running, which is the limit; try again later.",
			     CAPTURE_MAX_RUNNING);
		reply_add_header(call->reply, MHD_HTTP_HEADER_RETRY_AFTER, "10");
	} else if (r < 0) {
		reply_refuse(call->reply, MHD_HTTP_INTERNAL_SERVER_ERROR,
			     "Cannot start a capture: %s.", strerror(-r));
	}
	return capture;
}

struct capture *probe_route_get_capture(const struct route_call *call, const struct query *query)
{
	const char *name = query->capture_name;

	if (!call->sources->allows_probes) {
		reply_refuse(call->reply, MHD_HTTP_FORBIDDEN,
			     "type=%s puts probes into running programs; start dwell with "
			     "--allow-probes, or use `dwell record`.",
			     query->selection.type->name);
		return NULL;
	}

	struct capture *capture = name ? capture_find(call->sources->captures, name) : NULL;

	if (capture && fits(query, capture_get_request(capture)))
		return capture;
	if (capture)
		reply_refuse(call->reply, MHD_HTTP_BAD_REQUEST,
			     "The capture %s is of something else; choose another name.", name);
	else if (name && (!query_get(query, "seconds") || is_empty(&query->probes)))
		reply_refuse(call->reply, MHD_HTTP_NOT_FOUND,
			     "There is no capture %s, and only the last %d are kept; give seconds, "
			     "and event or function, to start it.",
			     name, CAPTURE_MAX_KEPT);
	else
		return start(call, query);
	capture_drop(capture);
	return NULL;
}
