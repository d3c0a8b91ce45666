/* Another build of phases.c, which starts with the phase that mostly compresses. */

/* Top-level assembly comes first in the file, so every function gets another address. */
__asm__(".text\n.skip 4096");

#include "phases.h"

int main(void)
{
	run_phases(10);
}
