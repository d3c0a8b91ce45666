/* stepped: runs a few functions one instruction at a time, and spins in the trap's handler at each.
 * Samples thus see every instruction of prologues, epilogues and PLT stubs, not just the slow ones.
 */
#include <alloca.h>
#include <signal.h>
#include <ucontext.h>
#include <x86intrin.h>

#include "../workload.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum {
	TRAP_FLAG = 0x100
};

extern const char __executable_start[], etext[];
void plugin_do_nothing(void);

static volatile size_t unknown_size = 100;

static FRAME void on_step(int number, siginfo_t *info, void *context)
{
	const char *pc = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	(void)number, (void)info;
	if (pc >= __executable_start && pc < etext)
		burn_cpu(MS);
}

static FRAME void saves_registers(void)
{
	char filler[200];

	__asm__ volatile("xor %%ebp, %%ebp; xor %%ebx, %%ebx"
			 :
			 : "r"(filler)
			 : "rbx", "rbp", "r12", "r13", "r14", "r15", "memory");
	plugin_do_nothing();
}

static FRAME void allocates(void)
{
	KEEP(alloca(unknown_size));
	saves_registers();
}

static FRAME void realigns(void)
{
	_Alignas(128) char aligned[128];
	char sized_late[unknown_size];

	KEEP(aligned);
	KEEP(sized_late);
	allocates();
}

static FRAME void set_flags(unsigned long long flags)
{
	__writeeflags(flags);
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };
	unsigned long long flags = __readeflags();

	require(sigaction(SIGTRAP, &action, NULL) == 0);
	announce_ready();
	for (;;) {
		long deadline_ns = await_cpu_deadline();

		do {
			set_flags(flags | TRAP_FLAG);
			realigns();
			set_flags(flags);
		} while (cpu_ns() < deadline_ns);
		report_pid();
	}
}
