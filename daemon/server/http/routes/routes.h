/* What each path answers. */
#pragma once

#include "link/captures.h"
#include "server/http/routes/metrics.h"

/* The paths of --source-dir. A query for a file has this kind, which leads its answer here. */
struct source_dirs {
	struct query_kind kind;
	const char *const *paths;
	size_t count;
};

/* What the routes draw on. The functions take @context. */
struct route_sources {
	struct history *history;
	struct pusher *pusher; /* or NULL */
	struct spawner *spawner;
	struct captures *captures; /* or NULL, unless it allows probes */
	void (*get_stats)(void *context, struct collector_stats *stats, struct buffer *unit_times);
	const char *(*get_trouble)(void *context);
	/* Or NULL. It may change the figures before they are shown. */
	void (*carry_metrics)(void *context, struct metrics *metrics);
	void *context;
	struct source_dirs source_dirs;
	uint64_t started_ns; /* CLOCK_BOOTTIME */
	bool allows_probes;
};

/* The latest /metrics of those who do not get live figures. Starts as all zeroes. */
struct metrics_cache {
	struct buffer text;
	uint64_t until_ns;
};

struct route_call {
	const struct route_sources *sources;
	struct replier *replier;
	struct server_stats *server_stats;
	struct metrics_cache *metrics_cache;
	struct MHD_Connection *connection;
	uint64_t peer_id;
	bool is_trusted; /* see access_trusts() */
	void *client;    /* the request's name with the replier */
	struct reply *reply;
	/* Set by routes_answer(). */
	const char *path;
	bool reads_files;
};

/* Fills the reply, or leaves it empty after submitting the request to the replier. */
void routes_answer(const struct route_call *call, const char *method, const char *path);
/* The two steps of a route with a query, for one that has more to check between them. Each fills
 * the reply if it fails. @query starts with only its kind. */
bool routes_parse(const struct route_call *call, struct query *query);
void routes_submit(const struct route_call *call, replier_answer_fn *answer, struct query *query);
/* Whether any route takes @method. */
bool routes_allow(const char *method);
