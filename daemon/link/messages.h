/* What the collector and the server say to each other when they are two processes. There are two
 * stream sockets, framed as in helper/message.h:
 *
 *   events   collector -> server   windows, news of captures, and the order to stop
 *   calls    server -> collector   requests, some of which get a reply
 *
 * They are apart so that a thread of the server can wait for a reply while it holds a lock that
 * taking in an event needs. Both ends are the same program, so structs cross as they are. The
 * server trusts the collector; the collector trusts nothing. */
#pragma once

#include "base/cursor.h"
#include "link/probing.h"

/* A server gives a sign of life this often. */
#define LINK_HEARTBEAT_NS (2500 * NS_PER_MS)
/* No request may reach further ahead, so that sums of times cannot overflow. */
#define LINK_HORIZON_NS (NS_PER_S * 3600 * 24 * 366 * 20)

enum {
	LINK_MAX_CAPTURE_S = 3600,
	LINK_MAX_TAIL_BYTES = 32 << 10 /* of a request */
};

enum link_event_type {
	LINK_WINDOW,
	LINK_CAPTURE_NEWS,
	LINK_STOP, /* store the last window, and leave */
};

struct link_event {
	enum link_event_type type;
	struct profile *window; /* between the cuts due at these times */
	uint64_t from_ns, to_ns;
	struct capture_news news;
};

void link_pack_event(const struct link_event *event, struct buffer *message);
/* The caller owns the window or the outcome in what it returns. */
struct link_event link_unpack_event(struct cursor message);

/* A request is a type, a number and a tail. A memo is whatever a server wants the next one to know;
 * the collector keeps the latest and never looks into it. */
enum link_request_type {
	/*                         number                  tail    reply */
	LINK_RESUME,          /* stored up to this cut   memo    the end of the newest window */
	LINK_STORED,          /* stored up to this cut   memo */
	LINK_ALIVE,           /* taken in up to this cut */
	LINK_LEAVING,         /* on purpose, and it has logged any reason */
	LINK_BOOK,            /* when                            when the cut is due */
	LINK_CANCEL,          /* when the cut is due */
	LINK_START_EVENTS,    /* duration                names   an ID, or -errno */
	LINK_START_CALLS,     /* duration                name    an ID, or -errno */
	LINK_STOP_CAPTURE,    /* ID */
	LINK_ABANDON_CAPTURE, /* ID */
	LINK_GET_STATS,       /*                                 collector_stats, then unit times */
	LINK_GET_TROUBLE,     /*                                 a sentence, or nothing */
	LINK_REQUEST_TYPES,
};

struct link_request {
	enum link_request_type type;
	uint64_t number;
	struct cursor tail;
};

void link_pack_request(const struct link_request *request, struct buffer *message);
/* @request points into @message. Returns 0 or -EPROTO. */
int link_parse_request(struct cursor message, struct link_request *request);

/* Appends the names in @probes to @tail, and returns the type of the request that starts them. */
enum link_request_type link_pack_probes(const struct probe_request *probes, struct buffer *tail);
/* Fills the empty @probes, whose strings point into the tail of @request. The caller frees its
 * array in any case. Returns 0 or -EPROTO. */
int link_parse_probes(const struct link_request *request, struct probe_request *probes);
