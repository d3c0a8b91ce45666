/* The /tmp that a process sees, and who it is there: runtimes name their files after their own
 * idea of their PID. For helpers only, since it can block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct temp_dir {
	int fd; /* O_PATH; -1 for a process that has no /tmp */
	pid_t own_pid;
	uid_t uid; /* effective */
	gid_t gid;
	uint64_t caught_signals; /* a bit for each, from signal 1 */
	uint64_t started_unix_ns;
	bool is_stopped;
};

/* Returns 0 or -errno. */
int temp_dir_open(pid_t pid, struct temp_dir *tmp);
