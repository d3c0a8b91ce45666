/* The parameters of a request. It knows nothing of HTTP, so flags can feed it too. */
#pragma once

#include "base/buffer.h"
#include "profile/pattern.h"
#include "profile/probed.h"
#include "profile/selection.h"
#include "server/history/time_span.h"
#include "server/render/format.h"

enum {
	QUERY_MAX_SECONDS = 3600,
	QUERY_MAX_VALUE_BYTES = 4096,
	QUERY_MAX_COUNT = 10 * 1000 * 1000, /* of max_stacks */
	QUERY_MAX_LIMIT = 10000,
	QUERY_MAX_CAPTURE_NAME = 64,
	QUERY_PROBE_SECONDS = 30, /* unless seconds= is given */
};

/* The parameters come in groups, which are members of a set. */
enum {
	QUERY_NEXT = 1 << 0,      /* seconds */
	QUERY_PAST = 1 << 1,      /* last, from, to */
	QUERY_BASE_TIME = 1 << 2, /* base_from, base_to */
	QUERY_BASE_LABELS = 1 << 3,
	QUERY_TYPE = 1 << 4,
	QUERY_OUTPUT = 1 << 5,         /* format, report and the thresholds */
	QUERY_FILTERS = 1 << 6,        /* on labels */
	QUERY_PATTERNS = 1 << 7,       /* focus, ignore */
	QUERY_SIZE = 1 << 8,           /* labels, max_stacks */
	QUERY_STALLS = 1 << 9,         /* min, limit, ongoing */
	QUERY_PROBE_TARGETS = 1 << 10, /* event, function */
	QUERY_CAPTURE = 1 << 11,

	QUERY_TIME = QUERY_NEXT | QUERY_PAST,
	QUERY_BASE = QUERY_BASE_TIME | QUERY_BASE_LABELS,
	QUERY_PROBES = QUERY_PROBE_TARGETS | QUERY_CAPTURE,
	/* What applies to any profile, wherever it comes from. */
	QUERY_VIEW = QUERY_TYPE | QUERY_OUTPUT | QUERY_FILTERS | QUERY_PATTERNS | QUERY_SIZE,
};

/* A kind of request. A route or a command may define its own. */
struct query_kind {
	unsigned groups;
	/* What differs from the parameters' own defaults, as in "last=5m&format=text". A default
	 * for the time applies if no time is given. */
	const char *defaults;
	/* SELECT_ bits. 0 is the samples of a type, with their lengths if the report needs them. */
	unsigned parts;
	uint32_t dropped_labels; /* unless labels= or the report says otherwise */
	/* Further names and then NULL. query_get() has their values, which the owner checks. */
	const char *const *own_names;
	bool shows_call_times; /* whatever the report, so calls come with their lengths */
};

/* Those of /profile, /debug/pprof/profile, /stalls and /threads. */
extern const struct query_kind query_kind_profile, query_kind_scrape, query_kind_stalls,
	query_kind_threads;

struct capture;

struct query_argument {
	char *name, *value;
};

enum query_ongoing {
	QUERY_ONGOING_OR_ENDED,
	QUERY_ONGOING,
	QUERY_ENDED
};

/* Starts as all zeroes but for the kind, where NULL is query_kind_profile. */
struct query {
	const struct query_kind *kind;
	ARRAY(struct query_argument) arguments; /* as they were given, without defaults */

	struct time_span span;
	struct selection selection;    /* has no type if the kind has parts */
	struct profile_type *own_type; /* the type, if it was made for this query */
	struct pattern *focus, *ignore;
	size_t max_stacks; /* 0 for all */

	/* For a probed type. The strings are those of the arguments. Both members of the probes may
	 * be empty if query_only_reads(). */
	struct probe_request probes;
	const char *capture_name; /* or NULL */

	bool has_base;
	struct time_span base_span; /* from and to; all zeroes is the same time as the profile */
	struct selection base_selection;

	const struct format *format;
	const struct report *report; /* NULL unless the format takes one */
	double node_threshold, edge_threshold;
	size_t max_rows, columns, max_bytes; /* no parameter sets these; see struct rendering */

	struct capture *capture; /* held; what answers a probed type, once its owner has set it */
	/* Set by its owner: it needs no profile, but may wait for a disk as the past does. */
	bool reads_files;

	size_t limit;
	enum query_ongoing ongoing;
};

#define auto_query __attribute__((cleanup(query_clear))) struct query

/* These return 0, or -EINVAL with one sentence in @problem that says what would work. The sentence
 * may quote the input as it is. */

/* A filter that excludes has a @name that ends in '!', as "comm!=sshd" splits. */
int query_add(struct query *query, const char *name, const char *value, struct buffer *problem);
/* Fills in the defaults, and refuses parameters that contradict each other. */
int query_finish(struct query *query, struct buffer *problem);

/* Returns the value that was given first for @name, or NULL. */
const char *query_get(const struct query *query, const char *name);
/* Whether it names a capture but no seconds, and so must not start one. */
bool query_only_reads(const struct query *query);
/* Returns the span to wait for. That is its own, unless its base ends later or it must know which
 * waits are still going on. */
const struct time_span *query_latest_span(const struct query *query);
/* Returns the LABEL_BIT()s without which it cannot be answered. */
uint32_t query_needed_labels(const struct query *query);
void query_clear(struct query *query);
