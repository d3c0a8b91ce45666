#include "libburn.h"
#include "workload.h"

static FRAME void library_leaf(long cpu_duration_ns)
{
	burn_cpu(cpu_duration_ns);
}

void library_entry(long cpu_duration_ns)
{
	library_leaf(cpu_duration_ns);
}
