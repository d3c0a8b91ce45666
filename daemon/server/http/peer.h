/* Who is at the other end of a connection, as far as the kernel knows. It needs no capability. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"

/* All zeroes is a peer whose user is unknown. */
struct peer {
	bool has_uid;
	uid_t uid; /* who made the socket, in dwell's user namespace */
	/* The server is shared among these: one for each local user, IPv4 address and IPv6 /64. */
	uint64_t id;
};

struct peer_finder;

/* Returns a socket for sock_diag, the one that systemd has passed if there is any. Returns -1 where
 * that does not know of @listen_fd: the kernel may lack it, or a sandbox forbid netlink. */
int peer_open_sock_diag(int listen_fd);
/* Takes over that socket. Given -1, it reads /proc/net/tcp. */
struct peer_finder *peer_finder_new(int sock_diag_fd) __attribute__((returns_nonnull));
void peer_finder_free(struct peer_finder *finder);
DEFINE_CLEANUP(peer_finder)

/* Takes an accepted socket. The user is known only on a Unix socket, or on loopback while a process
 * still holds the other end. */
struct peer peer_find(const struct peer_finder *finder, int socket);
