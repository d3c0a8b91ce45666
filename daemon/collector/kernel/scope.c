#include "collector/kernel/scope.h"

#include <errno.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "abi/maps.h"
#include "base/problem.h"
#include "base/usage.h"

char *scope_find_cgroup_mount(void)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	char *path = NULL;

	for (struct mntent *entry; mounts && !path && (entry = getmntent(mounts));)
		if (strcmp(entry->mnt_type, "cgroup2") == 0)
			path = xstrdup(entry->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return path;
}

static bool is_cgroup(const char *path)
{
	struct statfs system;
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && statfs(path, &system) == 0 &&
	       system.f_type == CGROUP2_SUPER_MAGIC;
}

/* Takes a directory, or a path as /proc/PID/cgroup and systemctl show it. */
static int add_cgroup(struct scope *scope, const char *mount, const char *given,
		      struct buffer *problem)
{
	auto_free char *under_mount = xasprintf("%s/%s", mount, given);
	auto_free char *path = realpath(is_cgroup(given) ? given : under_mount, NULL);
	size_t length = strlen(mount), depth = 0;
	uint64_t hash = 0;

	if (!*given || !path || !is_cgroup(path) || strncmp(path, mount, length) != 0 ||
	    (path[length] && path[length] != '/'))
		return refuse(problem,
			      "--cgroup %s is not a cgroup v2 directory; choose one under %s",
			      given, mount);
	for (char *rest = path + length, *name; (name = strtok_r(rest, "/", &rest));) {
		__u64 padded[CGROUP_NAME_BYTES / 8] = { 0 };

		if (++depth > CGROUP_MAX_DEPTH || strlen(name) >= CGROUP_NAME_BYTES)
			return refuse(
				problem,
				"--cgroup %s is more than %d levels deep or has a name of more than %d bytes; choose one of its parents",
				given, CGROUP_MAX_DEPTH, CGROUP_NAME_BYTES - 1);
		memcpy(padded, name, strlen(name) + 1);
		hash = cgroup_path_hash(hash, padded, COUNT_OF(padded));
	}
	array_push(&scope->cgroups, hash);
	return 0;
}

static int add_cgroups(struct scope *scope, const struct collector_options *options,
		       struct buffer *problem)
{
	auto_free char *mount = scope_find_cgroup_mount();
	struct stat status;
	int r = 0;

	if (!mount || stat(mount, &status) < 0)
		return refuse(
			problem,
			"--cgroup needs cgroup v2, which is not mounted; mount it with `mount -t cgroup2 none DIR`, or use --pid");
	scope->cgroup_root_id = status.st_ino;
	for (size_t i = 0; r == 0 && i < options->cgroup_count; i++)
		r = add_cgroup(scope, mount, options->cgroups[i], problem);
	return r;
}

static int add_pid(struct scope *scope, pid_t pid, struct buffer *problem)
{
	pid_t process = (pid_t)usage_read_number(pid, "status", "\nTgid:");

	if (!process)
		return refuse(problem, "--pid %d: there is no such process; `ps -e` lists them",
			      pid);
	if (process != pid)
		return refuse(problem, "--pid %d is a thread; use its process, --pid %d", pid,
			      process);
	array_push(&scope->pids, pid);
	return 0;
}

int scope_resolve(const struct collector_options *options, struct scope *scope,
		  struct buffer *problem)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0)
		return refuse(problem, "cannot find this process's PID namespace in /proc: %s",
			      strerror(errno));
	scope->pid_namespace = status.st_ino;

	int r = options->cgroup_count ? add_cgroups(scope, options, problem) : 0;

	for (size_t i = 0; r == 0 && i < options->pid_count; i++)
		r = add_pid(scope, options->pids[i], problem);
	return r;
}

void scope_clear(struct scope *scope)
{
	array_free(&scope->cgroups);
	array_free(&scope->pids);
}

bool scope_is_whole_machine(const struct collector_options *options)
{
	const ino_t first_namespace = 0xeffffffc; /* the kernel's PROC_PID_INIT_INO */
	struct stat status;

	return !options->cgroup_count && !options->pid_count &&
	       stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first_namespace;
}
