/* Threads that wait for work, and threads that wait in the middle of it. None is ever woken. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "workload.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, held = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static FRAME void *run_jobs(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_cond_wait(&never, &mutex);
	return unused;
}

static inline __attribute__((always_inline)) void await_reply(void)
{
	pthread_mutex_lock(&mutex);
	pthread_cond_wait(&never, &mutex);
}

static FRAME void *call_backend(void *unused)
{
	await_reply();
	return unused;
}

static FRAME void *poll_backend(void *unused)
{
	int fds[2];

	require(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
	poll(&(struct pollfd){ .fd = fds[0], .events = POLLIN }, 1, -1);
	return unused;
}

static FRAME void *take_held_mutex(void *unused)
{
	pthread_mutex_lock(&held);
	return unused;
}

static FRAME void *accept_clients(void *unused)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	require(bind(fd, &(struct sockaddr){ .sa_family = AF_UNIX }, sizeof(sa_family_t)) == 0);
	require(listen(fd, 1) == 0 && accept(fd, NULL, NULL) >= 0);
	return unused;
}

static FRAME void *await_events(void *unused)
{
	struct epoll_event event;

	epoll_wait(epoll_create1(0), &event, 1, -1);
	return unused;
}

int main(void)
{
	pthread_mutex_lock(&held);
	start_thread("worker", run_jobs, NULL);
	start_thread("acceptor", accept_clients, NULL);
	start_thread("event-loop", await_events, NULL);
	start_thread("caller", call_backend, NULL);
	start_thread("client", poll_backend, NULL);

	pthread_t contender = start_thread("contender", take_held_mutex, NULL);

	announce_ready();
	pthread_join(contender, NULL);
}
