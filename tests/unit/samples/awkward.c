/* Runs once through each kind of code that is hard to unwind. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

static char text[64];
static volatile int one = 1;

FUNCTION void use(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

/* With alloca() as well, GCC keeps the CFA in a slot of the realigned frame. */
FUNCTION void realigned(int size)
{
	_Alignas(64) char aligned[64];

	use(aligned);
	use(alloca(size));
}

FUNCTION void huge_frame(void)
{
	char megabyte[1 << 20];

	use(megabyte);
}

/* As OpenSSL does it: CFA = *(rsp + 16) + 8. */
void saves_stack_pointer(void (*function)(void));
__asm__(".pushsection .text\n"
	"saves_stack_pointer: .cfi_startproc\n"
	"mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"sub $64, %rsp; and $-64, %rsp\n"
	"mov %rax, 16(%rsp); .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n"
	"call *%rdi\n"
	"mov 16(%rsp), %rsp; .cfi_def_cfa %rsp, 8\n"
	"ret; .cfi_endproc\n"
	".popsection");

static void on_signal(int number)
{
	snprintf(text, sizeof(text), "%d %s %5.2f %x", number, "text", 1.5, 255);
}

static int compare(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

static void *in_thread(void *argument)
{
	qsort(text, 8, 1, compare);
	return argument;
}

int main(void)
{
	char *arguments[] = { "/bin/true", NULL };
	struct timespec now;
	pthread_t thread;
	pid_t child;

	realigned(one);
	saves_stack_pointer(huge_frame);
	clock_gettime(CLOCK_MONOTONIC, &now);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL) ||
	    posix_spawn(&child, arguments[0], NULL, NULL, arguments, arguments + 1))
		return 1;
	if (vfork() == 0)
		_exit(0);
	while (wait(NULL) > 0)
		continue;
	return puts(text) < 0;
}
