/* What the programs of a capture share. They and their maps, whose names begin with dwell_p_, are
 * loaded only for a capture. */
#pragma once

#include "abi/probe_maps.h"
#include "walk/trace.h"

extern struct probe_control probe_control;

/* In probe_stack.bpf.c. Takes the user stack for the trace in @slot, whose kernel frames are set,
 * and leaves its hash in the trace's key. */
int probe_take_stack(__u32 slot);
