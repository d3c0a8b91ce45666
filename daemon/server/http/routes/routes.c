#include "server/http/routes/routes.h"

#include "base/clock.h"
#include "base/version.h"
#include "server/http/routes/answer_profile.h"
#include "server/http/routes/answer_waits.h"
#include "server/http/routes/api.h"
#include "server/http/routes/page.h"
#include "server/http/routes/probe_route.h"
#include "server/http/routes/source.h"
#include "server/query/help.h"

#define CACHED_METRICS_NS NS_PER_S

enum {
	CROWD_CONNECTIONS = 100
};

struct route {
	const char *path;
	const char *summary;
	const struct query_kind *kind; /* of its parameters, or NULL if it takes none */
	/* Either it answers for itself, or the replier answers its query. */
	void (*answer)(const struct route_call *call);
	replier_answer_fn *answer_query;
	bool reads_files; /* see struct query */
};

struct parsing {
	struct query *query;
	struct buffer *problem;
};

static enum MHD_Result parse_argument(void *context, enum MHD_ValueKind kind, const char *name,
				      size_t name_size, const char *value, size_t value_size)
{
	const struct parsing *parsing = context;

	(void)kind;
	/* What lies between two ampersands in a row. */
	if (!name_size && !value)
		return MHD_YES;
	value = value ?: "";
	if (strlen(name) != name_size || strlen(value) != value_size)
		buffer_printf(parsing->problem,
			      "The parameter \"%.64s\" holds a NUL byte; remove the %%00.", name);
	else
		query_add(parsing->query, name, value, parsing->problem);
	return parsing->problem->size ? MHD_NO : MHD_YES;
}

bool routes_parse(const struct route_call *call, struct query *query)
{
	auto_buffer problem = { 0 };

	MHD_get_connection_values_n(call->connection, MHD_GET_ARGUMENT_KIND, parse_argument,
				    &(struct parsing){ query, &problem });
	if (!problem.size && query_finish(query, &problem) == 0)
		return true;
	reply_refuse(call->reply, MHD_HTTP_BAD_REQUEST, "%s", problem.data);
	return false;
}

void routes_submit(const struct route_call *call, replier_answer_fn *answer, struct query *query)
{
	query->reads_files = call->reads_files;
	if (query->selection.type && query->selection.type->is_probed) {
		query->capture = probe_route_get_capture(call, query);
		if (!query->capture)
			return;
	}
	if (replier_submit(call->replier, answer, query, call->client, call->peer_id) == 0)
		return;
	call->server_stats->refused++;
	replier_refuse_for_room(call->reply);
}

static struct buffer *start_body(struct reply *reply, const char *content_type)
{
	reply->status = MHD_HTTP_OK;
	reply->content_type = content_type;
	return &reply->body;
}

static void answer_health(const struct route_call *call)
{
	const char *trouble = call->sources->get_trouble(call->sources->context);

	if (trouble)
		reply_refuse(call->reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", trouble);
	else
		buffer_printf(start_body(call->reply, REPLY_PLAIN_TEXT), "ok\n");
}

static void print_metrics(const struct route_call *call, struct buffer *text)
{
	const struct route_sources *sources = call->sources;
	struct metrics metrics = { .server = *call->server_stats,
				   .is_healthy = !sources->get_trouble(sources->context) };
	auto_buffer unit_times = { 0 };

	sources->get_stats(sources->context, &metrics.collector, &unit_times);
	metrics.unit_times = unit_times.data;
	history_get_stats(sources->history, &metrics.history);
	pusher_get_stats(sources->pusher, metrics.push);
	replier_get_stats(call->replier, &metrics.replier);
	metrics.server.refused += metrics.replier.displaced;
	metrics_measure_cost(&metrics, sources->spawner);
	if (sources->carry_metrics)
		sources->carry_metrics(sources->context, &metrics);
	metrics_print(&metrics, text);
}

/* The counts of switches and samples are live. A stranger who read them every millisecond could
 * time another user's keystrokes. And measuring takes milliseconds, which a crowd would multiply.
 */
static void answer_metrics(const struct route_call *call)
{
	struct buffer *body = start_body(call->reply, METRICS_CONTENT_TYPE);
	struct metrics_cache *cache = call->metrics_cache;

	if (call->is_trusted && call->server_stats->connections < CROWD_CONNECTIONS) {
		print_metrics(call, body);
		return;
	}
	if (clock_now_ns() >= cache->until_ns) {
		buffer_clear(&cache->text);
		print_metrics(call, &cache->text);
		cache->until_ns = clock_now_ns() + CACHED_METRICS_NS;
	}
	buffer_append(body, cache->text.data, cache->text.size);
}

static void answer_index(const struct route_call *call);

static const struct route routes[] = {
	{ "/profile", "a profile of the next seconds or of the past", &query_kind_profile,
	  .answer_query = answer_profile },
	{ "/debug/pprof/profile", "the same with fewer labels and stacks, for scrapers",
	  &query_kind_scrape, .answer_query = answer_profile },
	{ "/stalls", "the longest single waits, also those still going on", &query_kind_stalls,
	  .answer_query = answer_waits },
	{ "/threads", "what every thread is doing now", &query_kind_threads,
	  .answer_query = answer_waits },
	{ "/healthz", "200 while collecting, else 503 and the reason", .answer = answer_health },
	{ "/metrics", "dwell's own figures, for Prometheus", .answer = answer_metrics },
	{ "/help", "this list", .answer = answer_index },
	{ "/", "the web page", .answer = page_answer },
	{ PAGE_PREFIX, "its files", .answer = page_answer },
	{ "/api/v1/about", "for the web page: types, formats and labels",
	  .answer = api_answer_about },
	{ "/api/v1/profile", "for the web page: a profile, packed", &api_kind_profile,
	  .answer_query = api_answer_profile },
	{ "/api/v1/labels", "for the web page: the weights of labels", &api_kind_labels,
	  .answer_query = api_answer_labels },
	{ "/api/v1/timeline", "for the web page: states over time", &api_kind_timeline,
	  .answer_query = api_answer_timeline },
	{ "/api/v1/source", "for the web page: a file of a --source-dir", &source_kind,
	  .answer = source_answer, .reads_files = true },
};

static void answer_index(const struct route_call *call)
{
	struct buffer *text = start_body(call->reply, REPLY_PLAIN_TEXT);

	buffer_printf(text, "dwell " DWELL_VERSION "\n\nRoutes:\n");
	for (size_t i = 0; i < COUNT_OF(routes); i++)
		buffer_printf(text, "  %-22s%s\n", routes[i].path, routes[i].summary);
	buffer_printf(text, "\nParameters of a profile:\n");
	query_print_help(&query_kind_profile, text);
	buffer_printf(text, "\nParameters of /stalls:\n");
	query_print_help(&query_kind_stalls, text);
	buffer_printf(text, "\nExample: /profile?last=5m&type=offcpu&idle=false&format=text\n");
}

static enum MHD_Result note_name(void *first_name, enum MHD_ValueKind kind, const char *name,
				 const char *value)
{
	(void)kind;
	(void)value;
	*(const char **)first_name = name;
	return MHD_NO;
}

bool routes_allow(const char *method)
{
	return strcmp(method, MHD_HTTP_METHOD_GET) == 0 ||
	       strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
}

void routes_answer(const struct route_call *call, const char *method, const char *path)
{
	const struct route *route = NULL;
	const char *parameter = NULL;
	bool is_page_file = strncmp(path, PAGE_PREFIX, strlen(PAGE_PREFIX)) == 0;

	for (size_t i = 0; i < COUNT_OF(routes); i++)
		if (strcmp(routes[i].path, is_page_file ? PAGE_PREFIX : path) == 0)
			route = &routes[i];
	MHD_get_connection_values(call->connection, MHD_GET_ARGUMENT_KIND, note_name, &parameter);

	struct route_call routed = *call;

	routed.path = path;
	routed.reads_files = route && route->reads_files;
	if (!route) {
		reply_refuse(
			call->reply, MHD_HTTP_NOT_FOUND,
			"There is nothing at \"%.64s\"; try /profile, or /help for all routes.",
			path);
	} else if (!routes_allow(method)) {
		reply_refuse(call->reply, MHD_HTTP_METHOD_NOT_ALLOWED,
			     "The method %.16s is not allowed on %s; use GET.", method, path);
		reply_add_header(call->reply, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	} else if (parameter && !route->kind) {
		reply_refuse(call->reply, MHD_HTTP_BAD_REQUEST,
			     "The parameter \"%.64s\" is unknown; %s takes none.", parameter, path);
	} else if (route->answer) {
		route->answer(&routed);
	} else {
		auto_query query = { .kind = route->kind };

		if (routes_parse(&routed, &query))
			routes_submit(&routed, route->answer_query, &query);
	}
}
