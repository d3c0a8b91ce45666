#include "helper/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/usage.h"

struct helper {
	struct spawned process;
};

struct call {
	struct message_waiter waiter;
	const struct spawned *process;
	uint64_t stall_ns, deadline_ns;
};

static int wait_for_helper(struct message_waiter *waiter, short events)
{
	const struct call *call = (const struct call *)waiter;
	pid_t pid = call->process->pid;
	/* A process that is killed inside an unkillable wait keeps its socket open, so watch for
	 * the stall even then. */
	struct pollfd watched = { call->process->socket, events, 0 };
	uint64_t step_ns = call->stall_ns / 4, idle_ns = 0, cpu_ns = 0;

	for (uint64_t now_ns; (now_ns = clock_now_ns()) < call->deadline_ns;) {
		struct timespec timeout = clock_timespec(MIN(step_ns, call->deadline_ns - now_ns));

		if (ppoll(&watched, 1, &timeout, NULL) != 0)
			return 0;

		uint64_t previous_ns = cpu_ns;

		cpu_ns = usage_cpu_ns(pid);
		idle_ns = cpu_ns != previous_ns || usage_is_runnable(pid) ? 0 : idle_ns + step_ns;
		if (idle_ns >= call->stall_ns)
			break;
	}
	return -ETIMEDOUT;
}

int helper_new(struct spawner *spawner, const char *name, helper_main_fn *run, struct helper **out)
{
	struct helper helper;
	int r = spawner_fork(spawner, name, run, &helper.process);

	if (r == 0)
		*out = xmemdup(&helper, sizeof(helper));
	return r;
}

void helper_free(struct helper *helper)
{
	if (!helper)
		return;
	pidfd_send_signal(helper->process.pidfd, SIGKILL, NULL, 0);
	fd_close(&helper->process.pidfd);
	fd_close(&helper->process.socket);
	free(helper);
}

int helper_die_at_hangup(int socket)
{
	/* The kernel then sends SIGIO, which is fatal. */
	if (signal(SIGIO, SIG_DFL) == SIG_ERR || fcntl(socket, F_SETOWN, getpid()) < 0 ||
	    fcntl(socket, F_SETFL, O_ASYNC) < 0)
		return -errno;
	return poll(&(struct pollfd){ .fd = socket }, 1, 0) > 0 ? -EPIPE : 0;
}

uint64_t helper_memory_bytes(const struct helper *helper)
{
	return usage_memory_bytes(helper->process.pid);
}

int helper_call(struct helper *helper, const void *request, size_t size, const int *fds,
		size_t fd_count, const struct helper_limits *limits, struct message *reply)
{
	struct call call = { .waiter = { wait_for_helper },
			     .process = &helper->process,
			     .stall_ns = limits->stall_ns,
			     .deadline_ns = clock_now_ns() + limits->total_ns };
	int socket = helper->process.socket;

	assert_may_wait();

	int r = message_send(socket, request, size, fds, fd_count, &call.waiter);

	if (r < 0)
		return r;
	return message_receive(socket, reply, limits->reply_bytes, limits->reply_fds, &call.waiter);
}
