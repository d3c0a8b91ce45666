#include "helper/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/capability.h"

enum {
	NOBODY = 65534,
	CPU_LIMIT_S = 120,
};

/* The fields of /proc/PID/statm. */
enum {
	STATM_ALL = 0,
	STATM_DATA = 5,
	STATM_FIELDS
};

int sandbox_drop_capabilities(void)
{
	cap_t none = cap_init();
	int r = cap_set_proc(none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;

	cap_free(none);
	return r;
}

static int leave_root(void)
{
	pid_t parent = getppid();

	/* Without CAP_KILL the daemon could not end a worker that belongs to another user. */
	if (geteuid() != 0 || !capability_is_effective(CAP_KILL) ||
	    !capability_is_effective(CAP_SETUID))
		return 0;
	/* A user namespace may forbid these calls, or have no such user. */
	if (setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
	    setresuid(NOBODY, NOBODY, NOBODY) < 0)
		if (errno != EPERM && errno != EINVAL)
			return -errno;
	/* Changing credentials cancels the request to die with the parent. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return getppid() == parent ? 0 : -ESRCH;
}

static int set_limits(size_t memory_bytes)
{
	auto_buffer statm = { 0 };
	int r = buffer_read_file(&statm, "/proc/self/statm", 4096);

	if (r < 0)
		return r;

	size_t pages[STATM_FIELDS];
	char *at = statm.data;

	for (size_t i = 0; i < COUNT_OF(pages); i++)
		pages[i] = strtoull(at, &at, 10);

	const struct {
		int resource;
		rlim_t most;
	} limits[] = {
		{ RLIMIT_AS, pages[STATM_ALL] * getpagesize() + memory_bytes },
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
		/* Addresses that are reserved by now, as by the pager, are no way around that. */
		{ RLIMIT_DATA, pages[STATM_DATA] * getpagesize() + memory_bytes },
#endif
		{ RLIMIT_CPU, CPU_LIMIT_S },
		{ RLIMIT_CORE, 0 },
		{ RLIMIT_NOFILE, 1 }, /* poll() takes no more descriptors than this */
	};

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		struct rlimit limit = { limits[i].most, limits[i].most };

		/* EPERM means that a stricter limit is in force already. */
		if (setrlimit(limits[i].resource, &limit) < 0 && errno != EPERM)
			return -errno;
	}
	return 0;
}

static int load_filter(int socket)
{
	static const int always[] = {
		SCMP_SYS(pread64),        SCMP_SYS(close),
		SCMP_SYS(fstat),          SCMP_SYS(brk),
		SCMP_SYS(munmap),         SCMP_SYS(mremap),
		SCMP_SYS(exit_group),     SCMP_SYS(ppoll),
		SCMP_SYS(exit),           SCMP_SYS(madvise),
		SCMP_SYS(clock_gettime),  SCMP_SYS(restart_syscall),
		SCMP_SYS(getpid),         SCMP_SYS(gettid),
		SCMP_SYS(rt_sigprocmask), /* for abort() */
		SCMP_SYS(rt_sigreturn),   /* from the pager's handler */
		SCMP_SYS(sysinfo),        /* qsort() asks how much memory there is */
		SCMP_SYS(sigaltstack),    /* AddressSanitizer asks before every _exit() */
	};
	const struct {
		int call;
		unsigned count;
		struct scmp_arg_cmp when[2];
	} sometimes[] = {
		{ SCMP_SYS(sendmsg), 1, { { 0, SCMP_CMP_EQ, socket, 0 } } },
		{ SCMP_SYS(recvmsg), 1, { { 0, SCMP_CMP_EQ, socket, 0 } } },
		{ SCMP_SYS(write), 1, { { 0, SCMP_CMP_EQ, STDERR_FILENO, 0 } } },
		{ SCMP_SYS(tgkill), 1, { { 0, SCMP_CMP_EQ, getpid(), 0 } } },
		{ SCMP_SYS(fcntl), 1, { { 1, SCMP_CMP_EQ, F_GETFD, 0 } } },
		/* This is how glibc spells fstat(). */
		{ SCMP_SYS(newfstatat), 1, { { 3, SCMP_CMP_EQ, AT_EMPTY_PATH, 0 } } },
		{ SCMP_SYS(mmap),
		  2,
		  { { 2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0 },
		    { 3, SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS | MAP_SHARED, MAP_ANONYMOUS } } },
	};
	/* Failing rather than killing lets a library that looks for a file of its own go on. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = filter ? 0 : -ENOSYS;

	for (size_t i = 0; i < COUNT_OF(always) && r == 0; i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, always[i], 0);
	for (size_t i = 0; i < COUNT_OF(sometimes) && r == 0; i++)
		r = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, sometimes[i].call,
					   sometimes[i].count, sometimes[i].when);
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

int sandbox_enter(int socket, size_t memory_bytes)
{
	int r = set_limits(memory_bytes) ?: leave_root() ?: sandbox_drop_capabilities();

	if (r < 0)
		return r;
	/* Keeps the user's other processes from tracing this one and lying in its name. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return -errno;
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
#ifndef __SANITIZE_ADDRESS__ /* whose reports must be seen */
	close(STDERR_FILENO);
#endif
	return load_filter(socket);
}
