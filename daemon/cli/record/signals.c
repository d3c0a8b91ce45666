#include "cli/record/signals.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

bool signals_is_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signals_is_fatal(int number)
{
	if (signals_is_stop(number) || number == SIGCHLD || number == SIGCONT || number == SIGURG ||
	    number == SIGWINCH)
		return false;
	/* A shell ignores SIGINT for its jobs in the background, whose owners still send it. */
	return number == SIGINT || number == SIGTERM || !is_ignored(number);
}

static bool is_watched(int number, bool has_command)
{
	/* With SIGTTOU blocked, dwell would write to the terminal from the background. */
	return has_command ? number != SIGCONT && number != SIGTTOU : signals_is_fatal(number);
}

/* A real fault still ends dwell: the kernel does not let its signal be blocked. */
int signals_watch(bool has_command)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (int number = 1; number <= SIGRTMAX; number++)
		if (is_watched(number, has_command))
			sigaddset(&signals, number);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

bool signals_read(int fd, struct signalfd_siginfo *received)
{
	/* A failed write raises SIGPIPE or SIGXFSZ in the writer's own name. */
	while (read(fd, received, sizeof(*received)) > 0)
		if ((pid_t)received->ssi_pid != getpid())
			return true;
	return false;
}
