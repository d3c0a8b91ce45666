#include "helper/spawner.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/usage.h"
#include "helper/message.h"
#include "helper/privileges.h"

/* A helper's socket is the first descriptor after the standard ones. */
enum {
	CHILD_SOCKET = 3
};

enum {
	SILENCE_MS = 100
};

struct spawner {
	struct message_waiter waiter; /* first, so that it leads to the spawner */
	pthread_mutex_t lock;
	struct spawned process;
};

enum request_kind {
	REQUEST_FORK,
	REQUEST_USAGE,
	REQUEST_KEEP_CAPABILITIES,
};

struct request {
	enum request_kind kind;
	helper_main_fn *run;
	char name[16];
	uint64_t kept_capabilities;
};

struct reply {
	int result; /* the helper's PID, or -errno */
	struct spawner_usage usage;
};

typedef ARRAY(pid_t) pid_list;

/* In a spawner of spawner_new_for(), the one function that it runs. */
static helper_main_fn *only_helper;

static int fork_child(const char *name, helper_main_fn *run, struct spawned *out)
{
	pid_t parent = getpid();
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	auto_close int ours = pair[0];
	auto_close int theirs = pair[1];
	pid_t pid = fork();

	if (pid < 0)
		return -errno;
	if (pid == 0) {
		prctl(PR_SET_NAME, name);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent || dup2(theirs, CHILD_SOCKET) < 0)
			_exit(EXIT_FAILURE);
		closefrom(CHILD_SOCKET + 1);
		_exit(run(CHILD_SOCKET));
	}

	int pidfd = pidfd_open(pid, 0);

	if (pidfd < 0) {
		int error = errno;

		kill(pid, SIGKILL);
		return -error;
	}
	*out = (struct spawned){ .pid = pid, .pidfd = pidfd, .socket = take_fd(&ours) };
	return 0;
}

static void reap(int signals, pid_list *children)
{
	struct signalfd_siginfo info;
	pid_t pid;

	while (read(signals, &info, sizeof(info)) > 0)
		continue;
	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		for (size_t i = 0; i < children->count; i++)
			if (children->items[i] == pid)
				children->items[i] = children->items[--children->count];
}

static struct spawner_usage measure(const pid_list *children)
{
	struct spawner_usage usage = { .cpu_ns = usage_cpu_ns(getpid()) + usage_reaped_cpu_ns(),
				       .memory_bytes = usage_memory_bytes(getpid()) };

	array_foreach(pid, children) {
		usage.cpu_ns += usage_cpu_ns(*pid);
		usage.memory_bytes += usage_memory_bytes(*pid);
	}
	return usage;
}

static int answer(int socket, pid_list *children)
{
	auto_message message = { 0 };
	struct spawned child = { .pidfd = -1, .socket = -1 };
	struct reply reply = { 0 };
	int r = message_receive(socket, &message, sizeof(struct request), 0, NULL);

	if (r < 0)
		return r;

	const struct request *request = (const void *)message.body.data;

	if (message.body.size != sizeof(*request))
		return -EPROTO;
	if (only_helper && request->kind == REQUEST_FORK && request->run != only_helper)
		return -EPERM;

	switch (request->kind) {
	case REQUEST_FORK:
		reply.result = fork_child(request->name, request->run, &child) ?: child.pid;
		break;
	case REQUEST_USAGE:
		reply.usage = measure(children);
		break;
	case REQUEST_KEEP_CAPABILITIES:
		reply.result = privileges_keep(request->kept_capabilities);
		break;
	}
	if (reply.result > 0)
		array_push(children, child.pid);
	r = message_send(socket, &reply, sizeof(reply), (int[]){ child.pidfd, child.socket },
			 reply.result > 0 ? 2 : 0, NULL);
	fd_close(&child.pidfd);
	fd_close(&child.socket);
	return r;
}

static int serve(int socket)
{
	pid_list children = { 0 };
	sigset_t blocked;

	/* Signals to the whole process group are for the daemon, which then ends its helpers. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGHUP);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGCHLD, SIG_DFL);

	struct pollfd watched[] = { { socket, POLLIN, 0 },
				    { signalfd(-1, &blocked, SFD_NONBLOCK), POLLIN, 0 } };

	do {
		poll(watched, COUNT_OF(watched), -1);
		reap(watched[1].fd, &children);
	} while (!watched[0].revents || answer(socket, &children) == 0);
	array_free(&children);
	return EXIT_SUCCESS;
}

/* A silent spawner may have been stopped, and would then never answer. */
static int wait_or_continue(struct message_waiter *waiter, short events)
{
	struct spawner *spawner = (struct spawner *)waiter;

	if (poll(&(struct pollfd){ spawner->process.socket, events, 0 }, 1, SILENCE_MS) == 0)
		spawner_continue(spawner);
	return 0;
}

int spawner_new(struct spawner **out)
{
	struct spawned process;
	int r = fork_child("dwell-spawner", serve, &process);

	if (r < 0)
		return r;
	*out = xcalloc(1, sizeof(**out));
	**out = (struct spawner){ { wait_or_continue }, PTHREAD_MUTEX_INITIALIZER, process };
	return 0;
}

int spawner_new_for(helper_main_fn *run, struct spawner **out)
{
	only_helper = run;

	int r = spawner_new(out);

	only_helper = NULL;
	return r;
}

void spawner_stop(struct spawner *spawner)
{
	pidfd_send_signal(spawner->process.pidfd, SIGKILL, NULL, 0);
}

void spawner_continue(struct spawner *spawner)
{
	pidfd_send_signal(spawner->process.pidfd, SIGCONT, NULL, 0);
}

bool spawner_is_alive(const struct spawner *spawner)
{
	return poll(&(struct pollfd){ spawner->process.pidfd, POLLIN, 0 }, 1, 0) <= 0;
}

void spawner_free(struct spawner *spawner)
{
	if (!spawner)
		return;
	spawner_stop(spawner);
	/* This ends it too, for a caller that may send no signal. */
	fd_close(&spawner->process.socket);
	waitpid(spawner->process.pid, NULL, 0);
	fd_close(&spawner->process.pidfd);
	free(spawner);
}

/* Returns the reply's result. */
static int ask(struct spawner *spawner, const struct request *request, struct message *reply)
{
	int socket = spawner->process.socket;

	pthread_mutex_lock(&spawner->lock);

	int r = message_send(socket, request, sizeof(*request), NULL, 0, NULL)
			?: message_receive(socket, reply, sizeof(struct reply), 2,
					   &spawner->waiter);

	pthread_mutex_unlock(&spawner->lock);
	if (r < 0 || !reply->body.data)
		return r ?: -EPROTO;
	return ((const struct reply *)reply->body.data)->result;
}

int spawner_fork(struct spawner *spawner, const char *name, helper_main_fn *run,
		 struct spawned *out)
{
	struct request request = { REQUEST_FORK, .run = run };
	auto_message reply = { 0 };

	snprintf(request.name, sizeof(request.name), "%s", name);

	int pid = ask(spawner, &request, &reply);

	if (pid < 0)
		return pid;
	if (reply.fd_count != 2)
		return -EMFILE;
	*out = (struct spawned){ pid, take_fd(&reply.fds[0]), take_fd(&reply.fds[1]) };
	return 0;
}

int spawner_keep_capabilities(struct spawner *spawner, uint64_t kept)
{
	struct request request = { REQUEST_KEEP_CAPABILITIES, .kept_capabilities = kept };
	auto_message reply = { 0 };

	return ask(spawner, &request, &reply);
}

int spawner_get_usage(struct spawner *spawner, struct spawner_usage *usage)
{
	auto_message reply = { 0 };
	int r = ask(spawner, &(struct request){ .kind = REQUEST_USAGE }, &reply);

	if (r == 0)
		*usage = ((const struct reply *)reply.body.data)->usage;
	return r;
}
