/* stepped FILE: a round single-steps a child through tour(), and holds it at each instruction, so
 * that each has a wait with a stack. The true stacks, which come from following the calls and
 * returns, go to FILE: a line for each step, of OBJECT:ADDRESS words from the root to the leaf. */
#include <dlfcn.h>
#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../workload.h"
#include "tour.h"

enum {
	LINK_REGISTER = 30,
	MAX_DEPTH = 32,
	HOLD_US = 2000,
};

struct tracer {
	pid_t child;
	struct user_regs_struct registers;
	struct {
		uintptr_t resumes_at, shown_as;
	} callers[MAX_DEPTH];
	int depth;
};

static void await_stop(struct tracer *tracer)
{
	struct iovec registers = { &tracer->registers, sizeof(tracer->registers) };
	int status;

	require(waitpid(tracer->child, &status, 0) == tracer->child && WIFSTOPPED(status));
	require(ptrace(PTRACE_GETREGSET, tracer->child, NT_PRSTATUS, &registers) == 0);
}

static void step(struct tracer *tracer, long signal_number)
{
	require(ptrace(PTRACE_SINGLESTEP, tracer->child, NULL, signal_number) == 0);
	await_stop(tracer);
}

static void push(struct tracer *tracer, uintptr_t resumes_at, uintptr_t shown_as)
{
	require(tracer->depth < MAX_DEPTH);
	tracer->callers[tracer->depth].resumes_at = resumes_at;
	tracer->callers[tracer->depth++].shown_as = shown_as;
}

/* The child is a fork, so its code is here too. */
static bool is_call(uintptr_t pc)
{
	uint32_t instruction = *(const uint32_t *)pc;

	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfffffc1f) == 0xd63f0000;
}

static void follow_instruction(struct tracer *tracer)
{
	uintptr_t pc = tracer->registers.pc;

	step(tracer, 0);
	if (is_call(pc))
		push(tracer, pc + 4, pc + 3);
	else if (tracer->registers.pc == tracer->callers[tracer->depth - 1].resumes_at)
		tracer->depth--;
}

static void follow_signal(struct tracer *tracer)
{
	push(tracer, tracer->registers.pc, tracer->registers.pc);
	step(tracer, SIGUSR1);

	uintptr_t trampoline = tracer->registers.regs[LINK_REGISTER];

	push(tracer, trampoline, trampoline - 1);
}

static Dl_info locate(uintptr_t address)
{
	Dl_info place;

	require(dladdr((void *)address, &place));
	return place;
}

static void print_frame(FILE *out, uintptr_t address, char separator)
{
	Dl_info place = locate(address);

	fprintf(out, "%s:%lx%c", place.dli_fname, address - (uintptr_t)place.dli_fbase, separator);
}

/* The kernel's own code in the vDSO may sign as well, and does not count. */
static bool has_signed_address(const struct tracer *tracer)
{
	return locate(tracer->registers.pc).dli_fbase == locate((uintptr_t)tour).dli_fbase &&
	       tracer->registers.regs[LINK_REGISTER] >> 48;
}

static void trace(struct tracer *tracer, FILE *out)
{
	bool has_signalled = false;
	long signed_steps = 0;

	for (await_stop(tracer); tracer->registers.pc != (uintptr_t)tour;)
		step(tracer, 0);

	uintptr_t caller = tracer->registers.regs[LINK_REGISTER];

	for (push(tracer, caller, caller - 1); tracer->depth;) {
		for (int i = 0; i < tracer->depth; i++)
			print_frame(out, tracer->callers[i].shown_as, ' ');
		print_frame(out, tracer->registers.pc, '\n');
		signed_steps += has_signed_address(tracer);
		sleep_ns(HOLD_US * US);
		if (!has_signalled && tracer->registers.pc == (uintptr_t)tour_leaf + 4) {
			has_signalled = true;
			follow_signal(tracer);
		} else {
			follow_instruction(tracer);
		}
	}
	require(fclose(out) == 0 && ptrace(PTRACE_DETACH, tracer->child, NULL, NULL) == 0);
	require(waitpid(tracer->child, NULL, 0) == tracer->child);
	printf("pid=%d signed_steps=%ld\n", tracer->child, signed_steps);
}

static FRAME void be_traced(void)
{
	signal(SIGUSR1, tour_handler);
	require(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
	raise(SIGSTOP);
	tour();
	_exit(0);
}

int main(int argc, char **argv)
{
	require(argc == 2);
	announce_ready();
	for (;;) {
		await_round();

		struct tracer tracer = { .child = fork() };
		FILE *out = fopen(argv[1], "w");

		require(tracer.child >= 0 && out);
		if (!tracer.child)
			be_traced();
		trace(&tracer, out);
	}
}
