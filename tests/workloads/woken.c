/* Threads that are woken in different ways, all on one CPU with a thread that never sleeps. Another
 * process writes to a pipe and to a socket. */
#include <netinet/in.h>

#include "workload.h"

static int pipe_fds[2], socket_fds[2];

static FRAME void feed_pipe(void)
{
	send_byte(pipe_fds[1]);
}

static FRAME void feed_socket(void)
{
	send_byte(socket_fds[1]);
}

static FRAME void *read_for_ever(void *fd)
{
	for (;;)
		receive_byte(*(int *)fd);
	return NULL;
}

static FRAME void *sleep_for_ever(void *unused)
{
	for (;;)
		sleep_ns(15 * MS);
	return unused;
}

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);

	pin_to_one_cpu();
	socket_fds[0] = socket(AF_INET, SOCK_DGRAM, 0);
	socket_fds[1] = socket(AF_INET, SOCK_DGRAM, 0);
	require(pipe(pipe_fds) == 0 && bind(socket_fds[0], (void *)&address, size) == 0);
	require(getsockname(socket_fds[0], (void *)&address, &size) == 0);
	require(connect(socket_fds[1], (void *)&address, size) == 0);

	pid_t writer = fork();

	if (!writer)
		for (pthread_setname_np(pthread_self(), "writer");; sleep_ns(25 * MS)) {
			feed_pipe();
			feed_socket();
		}
	start_thread("pipe-reader", read_for_ever, &pipe_fds[0]);
	start_thread("socket-reader", read_for_ever, &socket_fds[0]);
	start_thread("sleeper", sleep_for_ever, NULL);
	announce_ready();
	for (;;) {
		burn_until(await_deadline());
		printf("writer=%d\n", writer);
	}
}
