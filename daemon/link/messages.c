#include "link/messages.h"

#include <assert.h>
#include <errno.h>
#include <glib.h>

static void put_number(struct buffer *message, uint64_t number)
{
	buffer_append(message, &number, sizeof(number));
}

static uint64_t take_number(struct cursor *message)
{
	return cursor_unsigned(message, sizeof(uint64_t));
}

static void put_string(struct buffer *message, const char *text)
{
	buffer_append(message, text, strlen(text) + 1);
}

static void pack_outcome(const struct capture_outcome *outcome, struct buffer *message)
{
	put_number(message, -outcome->error);
	put_number(message, outcome->is_untimed);
	put_string(message, outcome->problem.data ?: "");
	put_number(message, outcome->functions.list.count);
	array_foreach(function, &outcome->functions.list) {
		put_string(message, function->name);
		put_string(message, function->untimed ?: "");
	}
	if (outcome->profile)
		profile_pack(outcome->profile, message);
}

static void unpack_outcome(struct cursor message, struct capture_outcome *outcome)
{
	outcome->error = -(int)take_number(&message);
	outcome->is_untimed = take_number(&message);
	buffer_printf(&outcome->problem, "%s", cursor_string(&message));
	for (uint64_t count = take_number(&message); count > 0; count--) {
		const char *name = cursor_string(&message);
		const char *untimed = cursor_string(&message);
		/* The reasons are a few constants, which nobody frees. */
		struct probed_function function = { xstrdup(name),
						    *untimed ? g_intern_string(untimed) : NULL };

		array_push(&outcome->functions.list, function);
	}
	if (message.left)
		outcome->profile = profile_unpack(message);
}

void link_pack_event(const struct link_event *event, struct buffer *message)
{
	put_number(message, event->type);
	if (event->type == LINK_WINDOW) {
		put_number(message, event->from_ns);
		put_number(message, event->to_ns);
		profile_pack(event->window, message);
	} else if (event->type == LINK_CAPTURE_NEWS) {
		put_number(message, event->news.id);
		put_number(message, event->news.state);
		if (event->news.state == CAPTURE_ENDED)
			pack_outcome(&event->news.outcome, message);
	}
}

struct link_event link_unpack_event(struct cursor message)
{
	struct link_event event = { .type = take_number(&message) };

	if (event.type == LINK_WINDOW) {
		event.from_ns = take_number(&message);
		event.to_ns = take_number(&message);
		event.window = profile_unpack(message);
	} else if (event.type == LINK_CAPTURE_NEWS) {
		event.news.id = take_number(&message);
		event.news.state = take_number(&message);
		if (event.news.state == CAPTURE_ENDED)
			unpack_outcome(message, &event.news.outcome);
	}
	assert(!message.failed);
	return event;
}

void link_pack_request(const struct link_request *request, struct buffer *message)
{
	put_number(message, request->type);
	put_number(message, request->number);
	buffer_append(message, request->tail.at, request->tail.left);
}

int link_parse_request(struct cursor message, struct link_request *request)
{
	uint64_t type = take_number(&message);
	uint64_t number = take_number(&message);

	if (message.failed || type >= LINK_REQUEST_TYPES || message.left > LINK_MAX_TAIL_BYTES)
		return -EPROTO;
	*request = (struct link_request){ type, number, message };
	return 0;
}

enum link_request_type link_pack_probes(const struct probe_request *probes, struct buffer *tail)
{
	if (probes->function) {
		put_string(tail, probes->function);
		return LINK_START_CALLS;
	}
	array_foreach(event, &probes->events)
		put_string(tail, *event);
	return LINK_START_EVENTS;
}

int link_parse_probes(const struct link_request *request, struct probe_request *probes)
{
	size_t max_names = request->type == LINK_START_CALLS ? 1 : PROBE_MAX_EVENTS;
	struct cursor tail = request->tail;

	for (size_t i = 0; i < max_names; i++) {
		const char *name = cursor_string(&tail);

		if (!*name)
			return -EPROTO;
		if (request->type == LINK_START_CALLS)
			probes->function = name;
		else
			array_push(&probes->events, name);
		if (!tail.left)
			return 0;
	}
	return -EPROTO;
}
