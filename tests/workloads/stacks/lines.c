/* lines: reaches one function by two calls, through inlined code. Tests find the lines that they
 * expect by the comments. */
#include "../workload.h"

static FRAME void leaf(void)
{
	__asm__ volatile("mov $200000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx"); /* the loop */
}

static inline __attribute__((always_inline)) void inner(void)
{
	leaf(); /* inner's call */
}

static inline __attribute__((always_inline)) void outer(void)
{
	inner(); /* outer's call */
}

static FRAME void calls_twice(void)
{
	outer(); /* the first call */
	outer(); /* the second call */
}

int main(void)
{
	announce_ready();
	for (;;) {
		long deadline_ns = await_cpu_deadline();

		while (cpu_ns() < deadline_ns)
			for (int i = 0; i < 10; i++)
				calls_twice(); /* main's call */
		report_pid();
	}
}
