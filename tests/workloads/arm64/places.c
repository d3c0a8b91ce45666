/* places run|sleep: each thread stays for ever in one awkward place, and is named after it. */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../workload.h"

static bool is_asleep;
static pthread_barrier_t all_started;

/* It calls nothing, so its return address never leaves the link register. */
static FRAME void stay(void)
{
	while (is_asleep)
		__asm__ volatile("mov x0, 0; mov x1, 0; mov x2, 0; mov x3, 0; mov x8, %0; svc 0"
				 :
				 : "i"(SYS_ppoll)
				 : "x0", "x1", "x2", "x3", "x8");
	for (;;)
		burn();
}

static FRAME void in_leaf(void)
{
	stay();
}

static FRAME void on_trap(int signal_number)
{
	(void)signal_number;
	stay();
}

static FRAME void trapping_leaf(void)
{
	__asm__ volatile("brk 0");
}

static FRAME void in_handler(void)
{
	signal(SIGTRAP, on_trap);
	trapping_leaf();
}

/* It keeps a frame pointer, as a runtime that calls generated code does. */
static FRAME __attribute__((optimize("no-omit-frame-pointer"))) void in_generated(void)
{
	/* The record is not at the top of the frame, so it does not show where the frame ends. */
	static const uint32_t calls_argument[] = {
		0xa9bc7bfd, /* stp x29, x30, [sp, #-64]! */
		0x910003fd, /* mov x29, sp */
		0xd63f0000, /* blr x0 */
	};
	char *code = mmap(NULL, sizeof(calls_argument) + 4, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(code != MAP_FAILED);
	memcpy(code, calls_argument, sizeof(calls_argument));
	__builtin___clear_cache(code, code + sizeof(calls_argument));
	((void (*)(void (*)(void)))code)(stay);
}

static FRAME void in_huge_frame(void)
{
	volatile char locals[40000];

	locals[0] = 0;
	stay();
	(void)locals[0];
}

static FRAME void *enter(void *place)
{
	pthread_barrier_wait(&all_started);
	((void (*)(void))place)();
	return NULL;
}

int main(int argc, char **argv)
{
	require(argc == 2);
	is_asleep = strcmp(argv[1], "sleep") == 0;
	pthread_barrier_init(&all_started, NULL, 5);
	start_thread("leaf", enter, in_leaf);
	start_thread("handler", enter, in_handler);
	start_thread("generated", enter, in_generated);
	start_thread("huge-frame", enter, in_huge_frame);
	pthread_barrier_wait(&all_started);
	announce_ready();
	stay();
}
