/* Runs each round through code that it has generated at a fixed address, and has that call
 * first_callee and second_callee by turns. The test writes the perf map.
 *
 * With an argument it maps that file as code, and says after each round how often it has had
 * SIGQUIT. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "../workload.h"

#define ADDRESS ((void *)0x10000000000)

static long deadline_ns;
static volatile sig_atomic_t quits;

static FRAME void first_callee(void)
{
	burn_until_cpu(deadline_ns);
}

static FRAME void second_callee(void)
{
	burn_until_cpu(deadline_ns);
}

static void count_quit(int signal_number)
{
	(void)signal_number;
	quits++;
}

int main(int argc, char **argv)
{
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	void *page = mmap(ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	require(page == ADDRESS);
	memcpy(page, code, sizeof(code));
	signal(SIGQUIT, count_quit);
	if (argc > 1)
		require(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE, open(argv[1], O_RDONLY), 0) !=
			MAP_FAILED);
	announce_ready();
	for (int round = 0;; round++) {
		deadline_ns = await_cpu_deadline();
		((void (*)(void (*)(void)))page)(round % 2 ? second_callee : first_callee);
		printf("quits=%d\n", quits);
	}
}
