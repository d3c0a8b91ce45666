/* A library that is built twice, with frames of different sizes, so that neither build can be
 * walked with the other's table. Tests rename marked_function in their copies. */
#include "../workload.h"

#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

static FRAME void marked_function(long duration_ns)
{
	char filler[FRAME_BYTES];

	__asm__ volatile("" : : "r"(filler) : "memory");
	burn_cpu(duration_ns);
}

void plugin_run(long duration_ns)
{
	marked_function(duration_ns);
}

void plugin_do_nothing(void)
{
}
