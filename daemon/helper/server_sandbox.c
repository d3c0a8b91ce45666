#include "helper/server_sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "helper/privileges.h"
#include "helper/syscall_filter.h"

#define CALL SCMP_SYS
#define CHANGES_A_FILE (O_ACCMODE | O_CREAT | O_TRUNC)
#define ONLY_IF(name, index, value)                                                                \
	{                                                                                          \
		CALL(name), .when = { ARGUMENT_IS(index, value) }                                  \
	}

/* clang-format off */
static const int always[] = {
	/* Memory. libcurl and the modules of NSS and TLS are loaded on demand. */
	CALL(brk), CALL(madvise), CALL(mmap), CALL(mprotect), CALL(mremap), CALL(msync),
	CALL(munmap),
	/* Threads, and their own signals. */
	CALL(exit), CALL(exit_group), CALL(futex), CALL(restart_syscall), CALL(rseq),
	CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn), CALL(rt_sigtimedwait),
	CALL(sched_getaffinity), CALL(sched_yield), CALL(set_robust_list), CALL(sigaltstack),
	CALL(signalfd4), CALL(wait4),
	/* Time. */
	CALL(alarm), CALL(clock_getres), CALL(clock_gettime), CALL(clock_nanosleep),
	CALL(gettimeofday), CALL(nanosleep), CALL(setitimer), CALL(time), CALL(timerfd_create),
	CALL(timerfd_settime),
	/* Facts about itself and the machine. */
	CALL(getcpu), CALL(getcwd), CALL(getegid), CALL(geteuid), CALL(getgid), CALL(getpid),
	CALL(getppid), CALL(getrandom), CALL(getresgid), CALL(getresuid), CALL(getrlimit),
	CALL(getrusage), CALL(gettid), CALL(getuid), CALL(sysinfo), CALL(uname),
	/* Descriptors. */
	CALL(close), CALL(close_range), CALL(dup), CALL(dup2), CALL(dup3), CALL(eventfd2),
	CALL(fadvise64), CALL(fallocate), CALL(fdatasync), CALL(flock), CALL(fstat), CALL(fstatfs),
	CALL(fsync), CALL(ftruncate), CALL(getdents64), CALL(lseek), CALL(pipe), CALL(pipe2),
	CALL(pread64), CALL(pwrite64), CALL(read), CALL(readv), CALL(write), CALL(writev),
	/* Waiting for them. */
	CALL(epoll_create1), CALL(epoll_ctl), CALL(epoll_pwait), CALL(epoll_wait), CALL(poll),
	CALL(ppoll), CALL(pselect6), CALL(select),
	/* Looking for the system's libraries, certificates and settings. */
	CALL(access), CALL(faccessat), CALL(faccessat2), CALL(lstat), CALL(newfstatat),
	CALL(readlink), CALL(readlinkat), CALL(stat), CALL(statfs), CALL(statx),
	/* The network. */
	CALL(accept), CALL(accept4), CALL(bind), CALL(connect), CALL(getpeername),
	CALL(getsockname), CALL(getsockopt), CALL(recvfrom), CALL(recvmmsg), CALL(recvmsg),
	CALL(sendmmsg), CALL(sendmsg), CALL(sendto), CALL(setsockopt), CALL(shutdown),
	CALL(socketpair),
};
/* clang-format on */

static int load_filter(void)
{
	const struct syscall_rule sometimes[] = {
		{ CALL(openat), .when = { ARGUMENT_MASKED_IS(2, CHANGES_A_FILE, 0) } },
		{ CALL(open), .when = { ARGUMENT_MASKED_IS(1, CHANGES_A_FILE, 0) } },
		{ CALL(clone), .when = { ARGUMENT_MASKED_IS(0, CLONE_THREAD, CLONE_THREAD) } },
		ONLY_IF(tgkill, 0, getpid()),
		ONLY_IF(prlimit64, 0, 0),
		ONLY_IF(prctl, 0, PR_SET_NAME),
		ONLY_IF(prctl, 0, PR_GET_NAME),
		ONLY_IF(socket, 0, AF_INET),
		ONLY_IF(socket, 0, AF_INET6),
		ONLY_IF(socket, 0, AF_UNIX),
		/* For getaddrinfo() to learn the machine's addresses. */
		{ CALL(socket),
		  .when = { ARGUMENT_IS(0, AF_NETLINK), ARGUMENT_IS(2, NETLINK_ROUTE) } },
		/* Other commands of these two can send signals, or type on the terminal. */
		ONLY_IF(fcntl, 1, F_DUPFD_CLOEXEC),
		ONLY_IF(fcntl, 1, F_GETFD),
		ONLY_IF(fcntl, 1, F_SETFD),
		ONLY_IF(fcntl, 1, F_GETFL),
		{ CALL(fcntl),
		  .when = { ARGUMENT_IS(1, F_SETFL), ARGUMENT_MASKED_IS(2, O_ASYNC, 0) } },
		ONLY_IF(fcntl, 1, F_GETLK),
		ONLY_IF(fcntl, 1, F_SETLK),
		ONLY_IF(fcntl, 1, F_SETLKW),
		ONLY_IF(ioctl, 1, FIONBIO),
		ONLY_IF(ioctl, 1, FIONREAD),
		ONLY_IF(ioctl, 1, TIOCOUTQ),
	};

	return syscall_filter_load(&(struct syscall_filter){ always, COUNT_OF(always), sometimes,
							     COUNT_OF(sometimes), ENOSYS });
}

int server_sandbox_enter(helper_main_fn *helper, struct spawner **spawner)
{
	int r = privileges_drop_to(SERVER_SANDBOX_ID);

	if (r < 0)
		return r;
	r = spawner_new_for(helper, spawner);
	if (r < 0)
		return r;
	return load_filter();
}
