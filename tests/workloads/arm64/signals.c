/* Spends its time sending itself signals, and so in the kernel's return from them. */
#include <signal.h>

#include "../workload.h"

static void ignore(int signal_number)
{
	(void)signal_number;
}

static FRAME void interrupt_self(void)
{
	kill(getpid(), SIGUSR1);
}

int main(void)
{
	signal(SIGUSR1, ignore);
	announce_ready();
	for (;;)
		interrupt_self();
}
