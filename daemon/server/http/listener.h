/* The address that dwell listens on, and its socket. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/alloc.h"

#define LISTENER_SYNTAX "ADDR:PORT, [IPV6]:PORT, localhost:PORT or unix:PATH"

union listener_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

/* Who may connect to a Unix socket. */
struct listener_permissions {
	mode_t mode; /* 0 lets in the owner, and the group if it has one */
	bool has_group;
	gid_t group;
};

struct listener {
	int fd;
	union listener_address address; /* with the real port */
};

/* Takes LISTENER_SYNTAX and looks up no names. Returns 0, -EINVAL or -ENAMETOOLONG. */
int listener_parse(const char *text, union listener_address *address);
/* Whether only this machine can connect. */
bool listener_is_local(const union listener_address *address);
/* Returns "http://ADDR:PORT", the same with https, or "unix:PATH", which the caller frees. */
char *listener_describe(const union listener_address *address, bool has_tls);

/* A Unix socket gets @permissions and replaces one that nobody listens on. Call before there are
 * other threads. Returns 0 or -errno. */
int listener_new(const union listener_address *address, struct listener_permissions permissions,
		 struct listener **out);
/* Also removes a Unix socket. */
void listener_free(struct listener *listener);
DEFINE_CLEANUP(listener)
