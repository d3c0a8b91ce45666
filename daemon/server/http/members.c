#include "server/http/members.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>

#include "base/clock.h"
#include "base/jobs.h"
#include "base/map.h"
#include "helper/helper.h"
#include "helper/privileges.h"

#define REMEMBERED_NS (2 * NS_PER_S)
/* Every request that waited for an answer has read it by then. */
#define KEPT_NS (10 * NS_PER_S)

enum {
	THREADS = 4,
	MAX_LOOKUPS = 256,
};

static const char *const groups[] = { MEMBERS_OWN_GROUP, "adm", "sudo", "wheel" };

static const struct helper_limits limits = { .stall_ns = 5 * NS_PER_S,
					     .total_ns = 20 * NS_PER_S,
					     .reply_bytes = sizeof(struct membership) };

struct user {
	bool is_looked_up; /* a look-up is queued or running */
	uint64_t answered_ns;
	struct membership membership;
};

struct members {
	struct spawner *spawner;
	struct jobs *jobs;
	struct map users; /* by uid */
	size_t lookup_count;
};

struct lookup {
	struct job job;
	struct members *members;
	uid_t uid;
	struct membership membership;
};

/* The list has the primary group too. */
static bool is_in_any_group(const char *user, gid_t primary)
{
	auto_free gid_t *gids = xcalloc(NGROUPS_MAX, sizeof(*gids));
	int count = NGROUPS_MAX;

	if (getgrouplist(user, primary, gids, &count) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		const struct group *group = getgrnam(groups[i]);

		for (int j = 0; group && j < count; j++)
			if (gids[j] == group->gr_gid)
				return true;
	}
	return false;
}

int members_helper_main(int socket)
{
	auto_message request = { 0 };
	struct membership membership = { 0 };

	if (privileges_drop() < 0 || message_receive(socket, &request, sizeof(uid_t), 0, NULL) < 0)
		return EXIT_FAILURE;
	if (request.body.size != sizeof(uid_t) || helper_die_at_hangup(socket) < 0)
		return EXIT_FAILURE;

	const struct passwd *entry = getpwuid(*(const uid_t *)request.body.data);

	if (entry) {
		auto_free char *user = xstrdup(entry->pw_name);

		g_strlcpy(membership.user, user, sizeof(membership.user));
		membership.is_member = is_in_any_group(user, entry->pw_gid);
	}
	membership.has_own_group = membership.is_member || getgrnam(MEMBERS_OWN_GROUP);
	return message_send(socket, &membership, sizeof(membership), NULL, 0, NULL) < 0;
}

static int run_lookup(struct job *job)
{
	struct lookup *lookup = (struct lookup *)job;
	scoped(helper) *helper = NULL;
	auto_message reply = { 0 };
	int r = helper_new(lookup->members->spawner, "dwell-groups", members_helper_main, &helper);

	if (r < 0)
		return r;
	r = helper_call(helper, &lookup->uid, sizeof(lookup->uid), NULL, 0, &limits, &reply);
	if (r < 0)
		return r;
	if (reply.body.size != sizeof(lookup->membership))
		return -EPROTO;
	memcpy(&lookup->membership, reply.body.data, reply.body.size);
	return 0;
}

static void finish_lookup(struct job *job, int result)
{
	auto_free struct lookup *lookup = (struct lookup *)job;
	struct user *user = map_put(&lookup->members->users, &lookup->uid, NULL);

	*user = (struct user){ .answered_ns = clock_now_ns(), .membership = lookup->membership };
	user->membership.error = result;
	lookup->members->lookup_count--;
}

const struct membership *members_get(struct members *members, uid_t uid, uint64_t asked_ns)
{
	static const struct membership too_many = { .error = -EBUSY };
	struct user *user = map_get(&members->users, &uid);

	if (user &&
	    asked_ns <= user->answered_ns + (user->membership.is_member ? REMEMBERED_NS : 0))
		return &user->membership;
	if (user && user->is_looked_up)
		return NULL;
	if (members->lookup_count >= MAX_LOOKUPS)
		return &too_many;

	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	*lookup = (struct lookup){ { run_lookup, .done = finish_lookup }, members, .uid = uid };
	user = map_put(&members->users, &uid, NULL);
	user->is_looked_up = true;
	members->lookup_count++;
	jobs_submit(members->jobs, &lookup->job);
	return NULL;
}

int members_fd(const struct members *members)
{
	return jobs_fd(members->jobs);
}

void members_update(struct members *members)
{
	uint64_t now_ns = clock_now_ns();

	map_foreach(struct user, user, &members->users)
		if (!user->is_looked_up && now_ns > user->answered_ns + KEPT_NS)
			map_remove(&members->users, map_key(&members->users, user));
	map_shrink(&members->users);
	jobs_finish(jobs_take(members->jobs));
}

int members_new(struct spawner *spawner, struct members **out)
{
	struct members members = { spawner, .users = MAP_OF(uid_t, struct user) };
	int r = jobs_new("dwell-members", THREADS, &members.jobs);

	if (r == 0)
		*out = xmemdup(&members, sizeof(members));
	return r;
}

void members_free(struct members *members)
{
	if (!members)
		return;
	jobs_free(members->jobs);
	map_clear(&members->users);
	free(members);
}
