#include "relay_fixture.h"

#include <assert.h>
#include <sys/socket.h>

static int start_capture(struct probing *probing, const struct capture_options *options,
			 uint64_t *id)
{
	const struct probe_request *request = options->request;

	assert(!request->function != !request->events.count);
	assert(request->events.count <= PROBE_MAX_EVENTS);
	assert(!request->function || strlen(request->function));
	array_foreach(event, &request->events)
		assert(strlen(*event));
	assert(options->duration_ns <= INT64_MAX / 2 && !options->expected_pid);
	*id = ++((struct relay_rig *)probing)->started_captures;
	return 0;
}

static void end_capture(struct probing *probing, uint64_t id, enum capture_verdict verdict)
{
	struct relay_rig *rig = (struct relay_rig *)probing;

	assert(id && id <= rig->started_captures);
	rig->abandoned_captures += verdict == CAPTURE_ABANDON;
}

static void get_stats(void *context, struct collector_stats *stats, struct buffer *unit_times)
{
	(void)context;
	(void)stats;
	buffer_extend(unit_times, 64 << 10);
}

static const char *get_trouble(void *context)
{
	(void)context;
	return NULL;
}

static void disconnect(struct relay_rig *rig)
{
	relay_disconnect(rig->relay);
	fd_close(&rig->events_fd);
	fd_close(&rig->calls_fd);
}

void relay_rig_replace_server(struct relay_rig *rig)
{
	int events[2], calls[2];

	disconnect(rig);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, events) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, calls) < 0)
		abort();
	relay_connect(rig->relay, events[0], calls[0]);
	rig->events_fd = events[1];
	rig->calls_fd = calls[1];
}

void relay_rig_init(struct relay_rig *rig, size_t limit_bytes)
{
	*rig = (struct relay_rig){ { start_capture, end_capture },
				   .events_fd = -1,
				   .calls_fd = -1 };
	if (schedule_new(&rig->schedule) < 0)
		abort();

	struct relay_options options = { rig->schedule, limit_bytes, get_stats, get_trouble, rig };

	if (relay_new(&options, &rig->relay) < 0)
		abort();
	relay_rig_replace_server(rig);
}

void relay_rig_clear(struct relay_rig *rig)
{
	disconnect(rig);
	relay_free(rig->relay);
	schedule_free(rig->schedule);
}

int relay_rig_work(struct relay_rig *rig)
{
	struct pollfd watched[RELAY_FDS];
	int r = 0;

	while (r == 0) {
		relay_watch(rig->relay, watched);
		if (poll(watched, RELAY_FDS, 0) <= 0)
			break;
		r = relay_work(rig->relay, watched);
	}
	return r;
}

void relay_rig_frame(const struct link_request *request, struct buffer *bytes)
{
	auto_buffer body = { 0 };

	link_pack_request(request, &body);
	buffer_append(bytes, &(uint64_t){ body.size }, sizeof(uint64_t));
	buffer_append(bytes, body.data, body.size);
}
