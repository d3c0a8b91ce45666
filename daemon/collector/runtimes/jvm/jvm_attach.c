/* A JVM takes commands on a socket in its /tmp, which it opens when it gets SIGQUIT and finds a
 * trigger file there. That signal ends a process that does not handle it, and makes a JVM that
 * takes no commands print its threads, so it is sent only after the checks in is_ready().
 *
 * A helper does all this, with the JVM's user and no capabilities. */
#include "collector/runtimes/jvm/jvm_attach.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <glob.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/path.h"
#include "base/proc_maps.h"
#include "collector/reader/temp_dir.h"
#include "helper/helper.h"
#include "helper/privileges.h"

#define POLL_NS (5 * NS_PER_MS)
#define LISTEN_PATIENCE_NS (2 * NS_PER_S)

enum {
	MAX_COUNTERS_BYTES = 2 << 20,
	/* A counter's name follows its header, which ends with the offset of its value. */
	COUNTER_HEADER_BYTES = 20,
};

static const struct helper_limits limits = { 5 * NS_PER_S, 10 * NS_PER_S, 64, 0 };

struct outcome {
	int64_t result;
	uint64_t spent_ns;
};

struct target {
	pid_t pid;
	int pidfd;
	struct temp_dir tmp;
	bool has_libjvm;
	char *counters_path; /* within its /tmp */
};

static int read_maps(struct target *target)
{
	auto_proc_maps maps = { 0 };
	struct proc_mapping mapping;
	int r = proc_maps_open(&maps, target->pid);

	while (r >= 0 && (r = proc_maps_next(&maps, &mapping)) > 0) {
		const char *counters = strstr(mapping.path, "/hsperfdata_");

		target->has_libjvm |= strstr(mapping.path, "/libjvm.so") != NULL;
		if (counters && !target->counters_path)
			target->counters_path = xstrdup(counters + 1);
	}
	return r;
}

static int become_user(const struct temp_dir *tmp)
{
	if (tmp->uid != geteuid() || tmp->gid != getegid())
		if (setgroups(0, NULL) < 0 || setresgid(tmp->gid, tmp->gid, tmp->gid) < 0 ||
		    setresuid(tmp->uid, tmp->uid, tmp->uid) < 0)
			return -errno;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return privileges_drop();
}

/* Returns the first @size bytes of a value in the JVM's file of counters, or 0. */
static uint64_t read_counter(const struct buffer *counters, const char *name, size_t size)
{
	const char *found = memmem(counters->data, counters->size, name, strlen(name) + 1);
	struct cursor all = { .at = (const uint8_t *)counters->data, .left = counters->size };

	if (!found || found - counters->data < COUNTER_HEADER_BYTES)
		return 0;

	struct cursor entry = cursor_from(all, found - counters->data - COUNTER_HEADER_BYTES);

	return cursor_unsigned_at(entry, cursor_unsigned_at(entry, COUNTER_HEADER_BYTES - 4, 4),
				  size);
}

static bool says_it_takes_commands(const struct target *target)
{
	auto_close int fd = path_open_in_root(target->tmp.fd, target->counters_path);
	auto_buffer counters = { 0 };

	return fd >= 0 && buffer_read_fd(&counters, fd, MAX_COUNTERS_BYTES) == 0 && counters.size &&
	       read_counter(&counters, "sun.rt.jvmCapabilities", 1) == '1' &&
	       read_counter(&counters, "sun.rt.vmInitDoneTime", 8);
}

static bool file_holds(const char *path, const char *text)
{
	auto_buffer contents = { 0 };

	return buffer_read_file(&contents, path, 4096) == 0 && contents.size &&
	       strstr(contents.data, text);
}

static bool has_signal_thread(pid_t pid)
{
	auto_free char *pattern = xasprintf("/proc/%d/task/*/comm", pid);
	bool is_found = false;
	glob_t paths = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && !is_found; i++)
		is_found = file_holds(paths.gl_pathv[i], "Signal Dispatch");
	globfree(&paths);
	return is_found;
}

static bool is_ready(const struct target *target)
{
	return target->has_libjvm && target->counters_path &&
	       target->tmp.caught_signals >> (SIGQUIT - 1) & 1 && has_signal_thread(target->pid) &&
	       says_it_takes_commands(target);
}

/* Returns a socket that leads to the very process, or -errno. */
static int connect_to(const struct target *target)
{
	auto_free char *name = xasprintf(".java_pid%d", target->tmp.own_pid);
	auto_close int found = openat(target->tmp.fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	auto_close int fd = found < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct ucred peer;

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", found);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return -errno;
	return peer.pid == target->pid ? take_fd(&fd) : -EPERM;
}

static int wake_and_connect(const struct target *target)
{
	if (!is_ready(target))
		return -EAGAIN;

	auto_free char *name = xasprintf(".attach_pid%d", target->tmp.own_pid);
	auto_close int trigger =
		openat(target->tmp.fd, name,
		       O_CREAT | O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	uint64_t deadline_ns = clock_now_ns() + LISTEN_PATIENCE_NS;
	struct timespec pause = clock_timespec(POLL_NS);
	struct stat status;
	int fd;

	if (trigger < 0 || fstat(trigger, &status) < 0)
		return -errno;
	if (status.st_uid != target->tmp.uid)
		return -EPERM;
	if (pidfd_send_signal(target->pidfd, SIGQUIT, NULL, 0) < 0)
		fd = -errno;
	else
		while ((fd = connect_to(target)) < 0 && clock_now_ns() < deadline_ns)
			nanosleep(&pause, NULL);
	/* A JVM that has yet to look for the trigger must still find it. */
	if (fd >= 0 || pidfd_send_signal(target->pidfd, 0, NULL, 0) < 0 || fd == -ESRCH)
		unlinkat(target->tmp.fd, name, 0);
	return fd;
}

static int send_command(const struct target *target, uint64_t *spent_ns)
{
	/* The protocol's version, the command, and always three arguments. */
	static const char command[] = "1\0jcmd\0Compiler.perfmap\0\0";
	auto_close int fd = connect_to(target);
	auto_buffer reply = { 0 };

	if (fd == -ENOENT || fd == -ECONNREFUSED)
		fd = wake_and_connect(target);
	if (fd < 0)
		return fd;

	uint64_t start_ns = clock_now_ns();
	int r = send(fd, command, sizeof(command), MSG_NOSIGNAL) < 0
			? -errno
			: buffer_read_fd(&reply, fd, 64 << 10);

	*spent_ns = clock_now_ns() - start_ns;
	if (r < 0)
		return r;
	return reply.size && g_str_has_prefix(reply.data, "0\n") ? 0 : -EOPNOTSUPP;
}

static int request(pid_t pid, uint64_t *spent_ns)
{
	struct target target = { .pid = pid, .pidfd = pidfd_open(pid, 0), .tmp.fd = -1 };
	int r = target.pidfd < 0 ? -errno : temp_dir_open(pid, &target.tmp);

	if (r == 0 && target.tmp.is_stopped)
		r = -EAGAIN;
	r = r ?: read_maps(&target) ?: become_user(&target.tmp) ?: send_command(&target, spent_ns);
	free(target.counters_path);
	return r;
}

static int helper_main(int socket)
{
	auto_message message = { 0 };
	struct outcome outcome = { 0 };

	if (message_receive(socket, &message, sizeof(pid_t), 0, NULL) < 0)
		return EXIT_FAILURE;
	outcome.result = request(*(const pid_t *)message.body.data, &outcome.spent_ns);
	return message_send(socket, &outcome, sizeof(outcome), NULL, 0, NULL) < 0;
}

int jvm_attach_request_perf_map(struct spawner *spawner, pid_t pid, uint64_t *spent_ns)
{
	scoped(helper) *helper = NULL;
	auto_message reply = { 0 };
	int r = helper_new(spawner, "dwell-attach", helper_main, &helper)
			?: helper_call(helper, &pid, sizeof(pid), NULL, 0, &limits, &reply);
	const struct outcome *outcome = (const void *)reply.body.data;

	if (r < 0 || reply.body.size != sizeof(*outcome))
		return r ?: -EBADMSG;
	*spent_ns = outcome->spent_ns;
	return (int)outcome->result;
}

const char *jvm_attach_explain(int error)
{
	switch (error) {
	case -EAGAIN:
		return "it does not show that it takes commands; remove -XX:+DisableAttachMechanism, "
		       "and add -XX:+StartAttachListener if it has -XX:+PerfDisableSharedMem";
	case -EOPNOTSUPP:
		return "that takes Java 16 or later";
	case -EPERM:
		return "dwell needs CAP_SETUID and CAP_SETGID to act as its user";
	case -EROFS:
		return "its /tmp is read-only";
	default:
		return strerrordesc_np(-error) ?: "its answer makes no sense";
	}
}
