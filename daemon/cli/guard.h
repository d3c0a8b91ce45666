/* What stands between the network and the routes, made from the settings. */
#pragma once

#include "cli/flags.h"
#include "server/http/access.h"
#include "server/http/tls.h"

struct guard {
	struct access *access;
	struct tls *tls; /* or NULL */
	ARRAY(const char *) warnings;
};

#define auto_guard __attribute__((cleanup(guard_clear))) struct guard

/* Reads the token, the certificate and the key into the empty @guard. Returns 0, or -errno with a
 * sentence in @problem. */
int guard_load(struct guard *guard, const struct settings *settings, struct buffer *problem);

/* Every server gets the guard that the collector loaded at the start, whatever has become of the
 * files since. Of the token it gets only a digest. This returns a file in memory that nobody can
 * change, or -errno. */
int guard_share(const struct guard *guard);
/* Fills the empty @guard from that file. @own_uid is the collector's user, which gets in by
 * default. Returns 0 or -errno. */
int guard_inherit(struct guard *guard, const struct settings *settings, uid_t own_uid, int fd);

void guard_clear(struct guard *guard);
