#include "process/temp_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/path.h"

enum {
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

int temp_dir_open(pid_t pid, struct temp_dir *tmp)
{
	auto_free char *status_path = xasprintf("/proc/%d/status", pid);
	auto_free char *root_path = xasprintf("/proc/%d/root", pid);
	auto_close int root = open(root_path, O_PATH | O_CLOEXEC);
	auto_buffer status = { 0 };
	int r = root < 0 ? -errno : buffer_read_file(&status, status_path, MAX_STATUS_BYTES);

	if (r < 0 || !status.size)
		return r ?: -ESRCH;

	int fd = path_find_in_root(root, "/tmp");

	*tmp = (struct temp_dir){
		.fd = fd < 0 ? -1 : fd,
		.own_pid = (pid_t)status_field(status.data, "\nNStgid:", -1U, 10) ?: pid,
		.uid = status_field(status.data, "\nUid:", 1, 10),
		.gid = status_field(status.data, "\nGid:", 1, 10),
		.caught_signals = status_field(status.data, "\nSigCgt:", 0, 16),
		.is_stopped = strcasestr(status.data, "\nState:\tT"),
	};
	return 0;
}
