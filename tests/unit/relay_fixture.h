/* A relay whose server is played by the test, and whose probes are only counted. */
#pragma once

#include "collector/relay/relay.h"
#include "link/messages.h"

struct relay_rig {
	struct probing probing; /* first, so that it leads here */
	uint64_t started_captures, abandoned_captures;
	struct schedule *schedule;
	struct relay *relay;
	int events_fd, calls_fd; /* the server's ends */
};

/* These abort at a failure. The first connects a server. */
void relay_rig_init(struct relay_rig *rig, size_t limit_bytes);
void relay_rig_replace_server(struct relay_rig *rig);
void relay_rig_clear(struct relay_rig *rig);

/* Lets the relay do all that it can without waiting. Returns what relay_work() does. */
int relay_rig_work(struct relay_rig *rig);
/* Appends @request as it crosses the socket. */
void relay_rig_frame(const struct link_request *request, struct buffer *bytes);
