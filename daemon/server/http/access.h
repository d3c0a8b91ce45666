/* Who gets an answer. The server asks this before it looks for a route, so a route needs no check
 * of its own. docs/access.md gives the rules. */
#pragma once

#include "base/alloc.h"
#include "server/http/listener.h"
#include "server/http/members.h"
#include "server/http/peer.h"
#include "server/http/reply.h"

struct access;

/* Tokens are compared by these, so that the time it takes tells nothing of their length either. */
struct token_digest {
	unsigned char bytes[32];
};

struct access_options {
	const char *token_file; /* or NULL */
	const union listener_address *address;
	/* The names that dwell is known by, besides localhost. */
	const char *const *hosts;
	size_t host_count;
	bool no_auth;
	const struct token_digest *token_digest; /* in place of the file, or NULL */
	uid_t own_uid;
	const char *sudo_uid; /* the variable SUDO_UID, or NULL */
};

/* A header that the request lacks is NULL. */
struct access_request {
	const char *path;
	const char *authorization, *host, *origin, *referer, *fetch_site, *fetch_dest;
	struct peer peer;
	const struct membership *membership; /* of its user, if access_needs_membership() */
};

/* Returns 0, or -errno with a sentence in @problem. */
int access_new(const struct access_options *options, struct access **out, struct buffer *problem);
void access_free(struct access *access);
DEFINE_CLEANUP(access)

/* All zeroes if there is no token. */
struct token_digest access_get_token_digest(const struct access *access);
/* Returns what makes a valid setup less safe than it looks, or NULL. */
const char *access_warning(const struct access *access);

struct access_request access_read_request(struct MHD_Connection *connection, const char *path);
/* Whether users are not checked, or @peer is one that needs no group: root, dwell's own, or the one
 * behind sudo. */
bool access_trusts(const struct access *access, const struct peer *peer);
bool access_needs_membership(const struct access *access, const struct access_request *request);
/* Returns true, or false with the refusal in @reply. */
bool access_admit(const struct access *access, const struct access_request *request,
		  struct reply *reply);
