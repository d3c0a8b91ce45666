/* Which users are in the groups that may read profiles.
 *
 * The user database can be a server that does not answer, so each look-up is a helper process,
 * which a thread of this module waits for. All functions are for one thread, and none but
 * members_free() waits. */
#pragma once

#include "helper/spawner.h"

#define MEMBERS_OWN_GROUP "dwell"
#define MEMBERS_GROUPS_TEXT "dwell, adm, sudo or wheel"

struct members;

struct membership {
	int error; /* -errno if the look-up failed */
	bool is_member;
	bool has_own_group; /* whether MEMBERS_OWN_GROUP exists */
	char user[256];     /* empty if the user has no name */
};

/* Returns 0 or -errno. */
int members_new(struct spawner *spawner, struct members **out);
void members_free(struct members *members);

/* Returns the answer for a request that came at @asked_ns, which holds until the next call. Or
 * returns NULL: then ask again after members_update(). A member is remembered for two seconds and
 * nobody else at all, so a user who has just joined gets in at once. */
const struct membership *members_get(struct members *members, uid_t uid, uint64_t asked_ns);

/* Readable when members_update() has answers to take in. */
int members_fd(const struct members *members);
void members_update(struct members *members);

/* dwell-groups, which looks up one user. It is all that the spawner is asked to run. */
int members_helper_main(int socket);
