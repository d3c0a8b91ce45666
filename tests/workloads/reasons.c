/* A thread for each way to block, named after it. Between rounds they all stay blocked; during one
 * they are woken every 20 ms. With a directory as its argument, one also writes to a disk. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "workload.h"

static int pipe_fds[2], unix_fds[2], tcp_fds[2], poll_fds[2], epoll_fds[2], terminal_fds[2];
static int epoll_fd, event_fd, fault_fd, flock_fds[2], disk_fd = -1;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t semaphore;
static char *page;
static pid_t stopped_pid;
static pthread_t main_thread;

static void take_mutex(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	sched_yield();
}

static void take_flock(void)
{
	flock(flock_fds[0], LOCK_EX);
	flock(flock_fds[0], LOCK_UN);
	sched_yield();
}

static void lock_range(int fd, short type)
{
	fcntl(fd, F_OFD_SETLKW, &(struct flock){ .l_type = type });
}

static void take_range_lock(void)
{
	lock_range(flock_fds[0], F_WRLCK);
	lock_range(flock_fds[0], F_UNLCK);
	sched_yield();
}

/* A wait with a timeout goes on as restart_syscall after a freeze. */
static void await_semaphore(void)
{
	sem_timedwait(&semaphore, &(struct timespec){ .tv_sec = time(NULL) + 3600 });
}

static void read_eventfd(void)
{
	eventfd_read(event_fd, &(eventfd_t){ 0 });
}

static void read_timerfd(void)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, 0);

	timerfd_settime(fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 300 * MS }, NULL);
	require(read(fd, &(long){ 0 }, sizeof(long)) > 0);
	close(fd);
}

static void read_pipe(void)
{
	receive_byte(pipe_fds[0]);
}

static void read_unix(void)
{
	receive_byte(unix_fds[0]);
}

static void read_tcp(void)
{
	receive_byte(tcp_fds[0]);
}

static void call_poll(void)
{
	poll(&(struct pollfd){ .fd = poll_fds[0], .events = POLLIN }, 1, 3600 * 1000);
	receive_byte(poll_fds[0]);
}

static void call_epoll(void)
{
	struct epoll_event event;

	if (epoll_wait(epoll_fd, &event, 1, -1) == 1)
		receive_byte(epoll_fds[0]);
}

static void nap(void)
{
	sleep_ns(300 * MS);
}

static void nap_by_select(void)
{
	select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 300000 });
}

static void await_child(void)
{
	pid_t child = fork();

	if (!child) {
		pthread_setname_np(pthread_self(), "child");
		nap();
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static int nap_as_child(void *unused)
{
	(void)unused;
	prctl(PR_SET_NAME, "child");
	nap();
	return 0;
}

/* As posix_spawn() does. */
static void await_vfork(void)
{
	static char stack[1 << 16] __attribute__((aligned(16)));

	waitpid(clone(nap_as_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL),
		NULL, 0);
}

static void *nap_once(void *unused)
{
	pthread_setname_np(pthread_self(), "joined");
	nap();
	return unused;
}

static void join_thread(void)
{
	pthread_join(start_thread("joined", nap_once, NULL), NULL);
}

/* The main thread never ends, so each of these times out. */
static void join_main_for_a_while(void)
{
	long until_ns = clock_ns(CLOCK_REALTIME) + 300 * MS;

	pthread_timedjoin_np(main_thread, NULL,
			     &(struct timespec){ until_ns / SECOND, until_ns % SECOND });
}

static void touch_absent_page(void)
{
	*(volatile char *)page = 1;
	madvise(page, getpagesize(), MADV_DONTNEED);
}

/* Of two readers, the second waits for a mutex in the kernel. */
static void read_terminal(void)
{
	receive_byte(terminal_fds[1]);
}

static void use_disk(void)
{
	static char block[1 << 16] __attribute__((aligned(4096)));

	require(pwrite(disk_fd, block, sizeof(block), 0) > 0 && fsync(disk_fd) == 0);
	require(pread(disk_fd, block, sizeof(block), 0) > 0);
}

static const struct way {
	const char *name;
	void (*block)(void);
	int is_apart; /* in a process of its own, or it would hold up others on the address space */
} ways[] = {
	{ "mutex", take_mutex, 0 },
	{ "flock", take_flock, 0 },
	{ "range-lock", take_range_lock, 0 },
	{ "semaphore", await_semaphore, 0 },
	{ "eventfd", read_eventfd, 0 },
	{ "timerfd", read_timerfd, 0 },
	{ "pipe", read_pipe, 0 },
	{ "unix", read_unix, 0 },
	{ "tcp", read_tcp, 0 },
	{ "poll", call_poll, 0 },
	{ "epoll", call_epoll, 0 },
	{ "nanosleep", nap, 0 },
	{ "empty-select", nap_by_select, 0 },
	{ "waitpid", await_child, 1 },
	{ "vfork", await_vfork, 1 },
	{ "join", join_thread, 1 },
	{ "timed-join", join_main_for_a_while, 0 },
	{ "userfault", touch_absent_page, 0 },
	{ "terminal", read_terminal, 0 },
	{ "kernel-mutex", read_terminal, 0 },
	{ "disk", use_disk, 0 },
};

static FRAME void *repeat(void *way)
{
	pthread_setname_np(pthread_self(), ((const struct way *)way)->name);
	for (;;)
		((const struct way *)way)->block();
	return NULL;
}

static void connect_over_loopback(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	require(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
	require(getsockname(listener, (void *)&address, &size) == 0);
	tcp_fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	require(connect(tcp_fds[1], (void *)&address, size) == 0);
	require((tcp_fds[0] = accept(listener, NULL, NULL)) >= 0);
}

static void hide_page(void)
{
	page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	fault_fd = (int)syscall(SYS_userfaultfd, 0);
	require(ioctl(fault_fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) == 0);
	require(ioctl(fault_fd, UFFDIO_REGISTER,
		      &(struct uffdio_register){ .range = { (long)page, getpagesize() },
						 .mode = UFFDIO_REGISTER_MODE_MISSING }) == 0);
}

static void prepare(void)
{
	stopped_pid = fork();
	if (!stopped_pid)
		for (pthread_setname_np(pthread_self(), "stopped");;)
			raise(SIGSTOP);
	require(pipe(pipe_fds) == 0 && pipe(poll_fds) == 0 && pipe(epoll_fds) == 0);
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, unix_fds) == 0);
	require(openpty(&terminal_fds[0], &terminal_fds[1], NULL, NULL, NULL) == 0);
	main_thread = pthread_self();
	sem_init(&semaphore, 0, 0);
	event_fd = eventfd(0, 0);
	epoll_fd = epoll_create1(0);
	require(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, epoll_fds[0],
			  &(struct epoll_event){ .events = EPOLLIN }) == 0);
	connect_over_loopback();
	hide_page();

	char path[64];

	flock_fds[0] = memfd_create("lock", 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", flock_fds[0]);
	flock_fds[1] = open(path, O_RDWR);
	require(flock(flock_fds[1], LOCK_EX) == 0);
	lock_range(flock_fds[1], F_WRLCK);
	pthread_mutex_lock(&mutex);
}

static void wake_all(void)
{
	send_byte(pipe_fds[1]);
	send_byte(unix_fds[1]);
	send_byte(tcp_fds[1]);
	send_byte(poll_fds[1]);
	send_byte(epoll_fds[1]);
	sem_post(&semaphore);
	eventfd_write(event_fd, 1);
	ioctl(fault_fd, UFFDIO_ZEROPAGE,
	      &(struct uffdio_zeropage){ .range = { (long)page, getpagesize() } });
	kill(stopped_pid, SIGCONT);
	pthread_mutex_unlock(&mutex);
	flock(flock_fds[1], LOCK_UN);
	lock_range(flock_fds[1], F_UNLCK);
	sleep_ns(200 * US);
	pthread_mutex_lock(&mutex);
	flock(flock_fds[1], LOCK_EX);
	lock_range(flock_fds[1], F_WRLCK);
}

/* So that the first reader of the terminal is the one that gets its mutex. */
static void await_sleep_of_last_thread(pthread_t thread)
{
	clockid_t clock;
	long used_ns = 0;

	pthread_getcpuclockid(thread, &clock);
	while (!used_ns || used_ns != clock_ns(clock)) {
		used_ns = clock_ns(clock);
		sleep_ns(50 * MS);
	}
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]); i++)
		if (ways[i].is_apart && !fork())
			repeat((void *)&ways[i]);
	prepare();
	if (argc > 1)
		require((disk_fd = open(argv[1], O_TMPFILE | O_RDWR | O_DIRECT, 0600)) >= 0);
	for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]) - (disk_fd < 0); i++) {
		if (ways[i].is_apart)
			continue;

		pthread_t thread = start_thread(ways[i].name, repeat, (void *)&ways[i]);

		if (strcmp(ways[i].name, "terminal") == 0)
			await_sleep_of_last_thread(thread);
	}
	announce_ready();
	for (;;) {
		long deadline_ns = await_deadline(), rounds = 0;

		for (; wall_ns() < deadline_ns; rounds++) {
			sleep_ns(20 * MS);
			wake_all();
		}
		printf("rounds=%ld\n", rounds);
	}
}
