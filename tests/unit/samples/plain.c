/* Tests rely on the numbers of these lines. */
#include <stdio.h>
#include <stdlib.h>

volatile int sink;

static inline __attribute__((always_inline)) void inner(int value)
{
	__asm__ volatile("in_inner: nop" : : "r"(value));
}

static inline __attribute__((always_inline)) void middle(int value)
{
	inner(value + 1);
}

__attribute__((noinline)) void exported(int value)
{
	sink = value;
	middle(value);
	sink = 0;
}

static __attribute__((noinline)) void hidden(int value)
{
	for (int i = 0; i < value; i++)
		sink += i;
}

static __attribute__((noinline, cold)) void complain(int value)
{
	printf("too many: %d\n", value);
}

int main(int argc, char **argv)
{
	if (argc > 5) {
		complain(argc);
		abort();
	}
	hidden(argc);
	exported(argc);
	return puts(argv[0]);
}
