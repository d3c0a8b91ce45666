/* What the programs of a capture share. They and their maps, whose names begin with dwell_p_, are
 * loaded only for a capture. */
#pragma once

#include "capture.h"
#include "probe_maps.h"

extern struct probe_control probe_control;

/* In probe_stack.bpf.c. Takes the user stack for the capture in @slot, whose kernel frames are set,
 * and leaves its hash in the capture's key. */
int probe_take_stack(__u32 slot);
