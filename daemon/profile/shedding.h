/* The order in which detail is given up when room is short. Totals always stay.
 *
 * The open window, a capture, closed windows, a query's sum and the stored history all go down this
 * ladder. Each decides only when it takes a step, and may take several at once. Only max_stacks,
 * in server/query/result.c, has an order of its own: a reader gains more from thread than pid. */
#pragma once

#include "profile/selection.h"

enum shed_step {
	SHED_NOTHING,
	SHED_CPU,
	SHED_TID,
	SHED_DEEP_FRAMES,
	SHED_THREAD,
	SHED_PID,
	SHED_CALLEES,
	SHED_STACKS,
	SHED_LABELS, /* leaves one sample for each state, so it always fits */
	SHED_STEPS,
};

/* What is left after each step and all those before it. The stored history takes only the labels
 * from here, and their meaning is part of its format: see server/store/levels.h. */
extern const struct selection shed_steps[SHED_STEPS];
