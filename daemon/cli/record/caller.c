#include "cli/record/caller.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

static int read_id(const char *variable, uint32_t *id)
{
	const char *text = getenv(variable) ?: "";
	uint64_t number;

	/* To setresuid(), the highest number means "stay root". */
	if (text_parse_number(text, 0, UINT32_MAX - 1, &number) < 0)
		return log_error(-EINVAL,
				 "cannot tell who called sudo: %s is \"%.32s\"; unset SUDO_UID to "
				 "act as root",
				 variable, text);
	*id = (uint32_t)number;
	return 0;
}

static void find_groups(struct identity *user, const char *name)
{
	gid_t first;
	int count = 1;

	getgrouplist(name, user->gid, &first, &count);
	getgrouplist(name, user->gid, array_extend(&user->groups, count), &count);
	if ((size_t)count < user->groups.count)
		user->groups.count = count;
}

int caller_find(struct caller *caller)
{
	if (getuid() != 0 || !getenv("SUDO_UID"))
		return 0;

	int r = read_id("SUDO_UID", &caller->user.uid) ?: read_id("SUDO_GID", &caller->user.gid);

	if (r < 0 || caller->user.uid == 0)
		return r;

	const struct passwd *entry = getpwuid(caller->user.uid);
	int own_count = getgroups(0, NULL);

	if (entry) {
		caller->name = xstrdup(entry->pw_name);
		caller->home = xstrdup(entry->pw_dir);
		caller->shell = xstrdup(entry->pw_shell);
		find_groups(&caller->user, caller->name);
	}
	caller->is_behind_sudo = true;
	caller->own = (struct identity){ .uid = geteuid(), .gid = getegid() };
	if (own_count > 0 && getgroups(own_count, array_extend(&caller->own.groups, own_count)) < 0)
		return log_error(-errno, "cannot list root's groups: %m");
	return 0;
}

void caller_clear(struct caller *caller)
{
	array_free(&caller->user.groups);
	array_free(&caller->own.groups);
	free(caller->name);
	free(caller->home);
	free(caller->shell);
	*caller = (struct caller){ 0 };
}

static int set_groups(const struct identity *identity)
{
	return setgroups(identity->groups.count, identity->groups.items);
}

int caller_enter(const struct caller *caller)
{
	const struct identity *user = &caller->user;

	if (caller->is_behind_sudo &&
	    (set_groups(user) || setegid(user->gid) || seteuid(user->uid)))
		return -errno;
	return 0;
}

int caller_leave(const struct caller *caller)
{
	const struct identity *own = &caller->own;

	if (caller->is_behind_sudo && (seteuid(own->uid) || setegid(own->gid) || set_groups(own)))
		return -errno;
	return 0;
}

int caller_become(const struct caller *caller)
{
	const struct identity *user = &caller->user;

	if (caller->is_behind_sudo && (set_groups(user) || setgid(user->gid) || setuid(user->uid)))
		return -errno;
	return 0;
}
