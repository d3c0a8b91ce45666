#include "helper/privileges.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/capability.h"

static bool is_among(uint64_t mask, cap_value_t capability)
{
	return capability < 64 && mask >> capability & 1;
}

static int limit_bounding_set(uint64_t kept)
{
	if (!capability_is_effective(CAP_SETPCAP))
		return 0;
	for (cap_value_t each = 0; each < cap_max_bits(); each++)
		if (!is_among(kept, each) && cap_drop_bound(each) < 0)
			return -errno;
	return 0;
}

/* The kernel keeps nothing ambient that is not inheritable. */
static int limit_held_sets(uint64_t kept)
{
	cap_t held = cap_get_proc();

	if (!held)
		return -errno;
	cap_clear_flag(held, CAP_INHERITABLE);
	for (cap_value_t each = 0; each < cap_max_bits(); each++) {
		if (is_among(kept, each))
			continue;
		cap_set_flag(held, CAP_PERMITTED, 1, &each, CAP_CLEAR);
		cap_set_flag(held, CAP_EFFECTIVE, 1, &each, CAP_CLEAR);
	}

	int r = cap_set_proc(held) < 0 ? -errno : 0;

	cap_free(held);
	return r;
}

int privileges_keep(uint64_t kept)
{
	int r = limit_bounding_set(kept);

	if (r < 0)
		return r;
	r = limit_held_sets(kept);
	if (r < 0)
		return r;
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;
}

int privileges_drop(void)
{
	int r = privileges_keep(0);

	if (r < 0)
		return r;
	return prctl(PR_SET_DUMPABLE, 0) < 0 ? -errno : 0;
}

uid_t privileges_user_after_drop(uid_t id)
{
	/* Without CAP_KILL the daemon could not end a process that belongs to another user. */
	bool can_change = capability_is_effective(CAP_SETUID) &&
			  capability_is_effective(CAP_SETGID) && capability_is_effective(CAP_KILL);

	return geteuid() == 0 && can_change ? id : geteuid();
}

static int change_user(uid_t id)
{
	pid_t parent = getppid();

	/* A user namespace may forbid these calls, or have no such user. */
	if (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0)
		if (errno != EPERM && errno != EINVAL)
			return -errno;
	/* Changing credentials cancels the request to die with the parent. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return getppid() == parent ? 0 : -ESRCH;
}

int privileges_drop_to(uid_t id)
{
	/* First, since CAP_SETPCAP goes with root. */
	int r = limit_bounding_set(0);

	if (r == 0 && privileges_user_after_drop(id) != geteuid())
		r = change_user(id);
	return r < 0 ? r : privileges_drop();
}
