/* Requests to a daemon, one at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/buffer.h"

#define CLIENT_URL_SYNTAX "http://HOST:PORT, https://HOST:PORT or unix:PATH"

struct client;

/* Whether @url has CLIENT_URL_SYNTAX. It may leave out "http://", or add a proxy's path. */
bool client_is_url(const char *url);

struct client_options {
	const char *url;
	const char *token_file, *ca_file; /* or NULL */
};

/* Logs a failure. Returns 0 or -errno. */
int client_new(const struct client_options *options, struct client **out);
void client_free(struct client *client);
DEFINE_CLEANUP(client)

/* The URL without a password. */
const char *client_name(const struct client *client);

/* Asks for @target, such as "/stalls?min=1s", and gives up after @patience_ns. */
void client_begin(struct client *client, const char *target, uint64_t patience_ns);
/* Works on the request until it ends, @fd is readable, a signal comes or @timeout_ms pass. @fd may
 * be -1. Returns 0 with the reply in the empty @body, or -EINPROGRESS. Else it puts a sentence in
 * @problem, and returns -EINVAL if the daemon refused the parameters, or -EIO. */
int client_continue(struct client *client, int fd, int timeout_ms, struct buffer *body,
		    struct buffer *problem);
/* Both of those, to the end. Logs a failure. */
int client_get(struct client *client, const char *target, uint64_t patience_ns,
	       struct buffer *body);

/* Returns the value of the latest reply's @index-th header called @name, or NULL. */
const char *client_get_header(const struct client *client, const char *name, size_t index);
