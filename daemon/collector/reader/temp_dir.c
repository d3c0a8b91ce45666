#include "collector/reader/temp_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/path.h"

enum {
	/* In /proc/PID/stat, counted from the end of the name. */
	START_TIME_FIELD = 20,
	MAX_STATUS_BYTES = 1 << 20 /* it lists all groups */
};

/* Returns a number in the line of /proc/PID/status that starts with @key: that at @index, or else
 * the last. */
static uint64_t status_field(const char *status, const char *key, unsigned index, int base)
{
	char *at = strstr(status, key);
	uint64_t value = 0;

	at = at ? at + strlen(key) : "";
	for (unsigned i = 0; i <= index && *at == '\t'; i++)
		value = strtoull(at + 1, &at, base);
	return value;
}

/* Unlike the start in a process's key, this one counts the time that the machine has slept. */
static int read_start(pid_t pid, uint64_t *unix_ns)
{
	auto_free char *path = xasprintf("/proc/%d/stat", pid);
	auto_buffer stat = { 0 };
	int r = buffer_read_file(&stat, path, 4096);
	const char *at = r == 0 && stat.size ? strrchr(stat.data, ')') : NULL;

	for (int i = 0; at && i < START_TIME_FIELD; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return r ?: -ESRCH;
	*unix_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
		   strtoull(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
	return 0;
}

int temp_dir_open(pid_t pid, struct temp_dir *tmp)
{
	auto_free char *status_path = xasprintf("/proc/%d/status", pid);
	auto_free char *root_path = xasprintf("/proc/%d/root", pid);
	auto_close int root = open(root_path, O_PATH | O_CLOEXEC);
	auto_buffer status = { 0 };
	uint64_t started_unix_ns = 0;
	int r = root < 0 ? -errno : read_start(pid, &started_unix_ns);

	r = r ?: buffer_read_file(&status, status_path, MAX_STATUS_BYTES);

	if (r < 0 || !status.size)
		return r ?: -ESRCH;

	int fd = path_find_in_root(root, "/tmp");

	*tmp = (struct temp_dir){
		.fd = fd < 0 ? -1 : fd,
		.own_pid = (pid_t)status_field(status.data, "\nNStgid:", -1U, 10) ?: pid,
		.uid = status_field(status.data, "\nUid:", 1, 10),
		.gid = status_field(status.data, "\nGid:", 1, 10),
		.caught_signals = status_field(status.data, "\nSigCgt:", 0, 16),
		.started_unix_ns = started_unix_ns,
		.is_stopped = strcasestr(status.data, "\nState:\tT"),
	};
	return 0;
}
