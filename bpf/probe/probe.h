/* What the programs of a capture share. They and their maps, whose names begin with dwell_p_, are
 * loaded only for a capture. */
#pragma once

#include "abi/probe_maps.h"
#include "walk/count.h"

extern struct probe_control probe_control;

/* In probe_stack.bpf.c. Leaves the hash of the stack, whose walk has ended, in the trace's key. */
int probe_set_stack(struct trace *trace);
