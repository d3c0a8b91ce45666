/* The protocols that dwell pushes by. A new one is a file, a row of pusher.c's table, and its
 * flags. */
#pragma once

#include "base/buffer.h"
#include "profile/selection.h"

enum push_target {
	PUSH_PYROSCOPE,
	PUSH_OTLP,
	PUSH_TARGETS,
};

/* What one request carries: samples of one type, from one service in one namespace. */
struct push_series {
	const char *host, *service;
	const char *k8s_namespace; /* "" outside Kubernetes */
	const struct profile_type *type;
	const struct profile *profile; /* those samples, without the label service_name */
};

struct protocol {
	const char *name; /* as in its flags */
	const char *path;
	const char *headers[3];
	uint64_t first_delay_ns, longest_delay_ns;
	size_t max_samples; /* in one request */
	bool (*is_retried)(long status);
	/* Fills @body. Returns the size of its profile without compression, or -errno. */
	ssize_t (*encode)(const struct push_series *series, struct buffer *body);
	/* Returns whether a @reply of success refuses a part, and appends what it has to say to
	 * @remark. NULL if the protocol has no such replies. */
	bool (*is_partial)(const struct buffer *reply, struct buffer *remark);
};

extern const struct protocol protocol_pyroscope, protocol_otlp;
