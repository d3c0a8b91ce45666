#include "helper/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "helper/privileges.h"
#include "helper/syscall_filter.h"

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

/* glibc 2.33 to 2.38 spell fstat() as newfstatat() with an empty path. A filter cannot see whether
 * the path is empty, so it traps the call, and this makes the real fstat() in its place. */
static void emulate_fstat(int signal_number, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
	long fd = machine->gregs[REG_RDI], path = machine->gregs[REG_RSI];
	long status = machine->gregs[REG_RDX];
	greg_t *result = &machine->gregs[REG_RAX];
#else
	long fd = (long)machine->regs[0], path = (long)machine->regs[1];
	long status = (long)machine->regs[2];
	long long *result = (long long *)&machine->regs[0];
#endif
	const char *name = (const char *)path; /* NOLINT(performance-no-int-to-ptr) */
	int saved_errno = errno;

	(void)signal_number, (void)info;
	if (name && *name)
		*result = -EPERM;
	else
		*result = syscall(SYS_fstat, fd, status) < 0 ? -errno : 0;
	errno = saved_errno;
}

static int catch_trapped_calls(void)
{
	struct sigaction action = { .sa_sigaction = emulate_fstat, .sa_flags = SA_SIGINFO };
	sigset_t trap;

	sigemptyset(&trap);
	sigaddset(&trap, SIGSYS);
	if (sigaction(SIGSYS, &action, NULL) < 0 || sigprocmask(SIG_UNBLOCK, &trap, NULL) < 0)
		return -errno;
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
		SCMP_SYS(rt_sigreturn),   /* from the handlers */
		SCMP_SYS(sysinfo),        /* qsort() asks how much memory there is */
		SCMP_SYS(sigaltstack),    /* AddressSanitizer asks before every _exit() */
	};
	const struct syscall_rule sometimes[] = {
		{ SCMP_SYS(sendmsg), .when = { ARGUMENT_IS(0, socket) } },
		{ SCMP_SYS(recvmsg), .when = { ARGUMENT_IS(0, socket) } },
		{ SCMP_SYS(write), .when = { ARGUMENT_IS(0, STDERR_FILENO) } },
		{ SCMP_SYS(tgkill), .when = { ARGUMENT_IS(0, getpid()) } },
		{ SCMP_SYS(fcntl), .when = { ARGUMENT_IS(1, F_GETFD) } },
		{ SCMP_SYS(newfstatat), SCMP_ACT_TRAP, { ARGUMENT_IS(3, AT_EMPTY_PATH) } },
		{ SCMP_SYS(mmap),
		  .when = { ARGUMENT_MASKED_IS(2, PROT_EXEC, 0),
			    ARGUMENT_MASKED_IS(3, MAP_ANONYMOUS | MAP_SHARED, MAP_ANONYMOUS) } },
	};

	return syscall_filter_load(&(struct syscall_filter){ always, COUNT_OF(always), sometimes,
							     COUNT_OF(sometimes), EPERM });
}

int sandbox_enter(int socket, size_t memory_bytes)
{
	int r = set_limits(memory_bytes);

	if (r < 0)
		return r;
	/* A worker can open nothing and cannot be traced, so it may share its user. */
	r = privileges_drop_to(NOBODY);
	if (r < 0)
		return r;
	r = catch_trapped_calls();
	if (r < 0)
		return r;
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
#ifndef __SANITIZE_ADDRESS__ /* whose reports must be seen */
	close(STDERR_FILENO);
#endif
	return load_filter(socket);
}
