#include "profile/shedding.h"

#define UP_TO_TID (LABEL_BIT(LABEL_CPU) | LABEL_BIT(LABEL_TID))
#define UP_TO_THREAD (UP_TO_TID | LABEL_BIT(LABEL_THREAD))
#define UP_TO_PID (UP_TO_THREAD | LABEL_BIT(LABEL_PID))
#define ALL_BUT_STATE (LABEL_ALL_BITS & ~LABEL_BIT(LABEL_STATE))

const struct selection shed_steps[SHED_STEPS] = {
	[SHED_CPU] = { .dropped_labels = LABEL_BIT(LABEL_CPU) },
	[SHED_TID] = { .dropped_labels = UP_TO_TID },
	[SHED_DEEP_FRAMES] = { .dropped_labels = UP_TO_TID, .light_depth = 16 },
	[SHED_THREAD] = { .dropped_labels = UP_TO_THREAD, .light_depth = 16 },
	[SHED_PID] = { .dropped_labels = UP_TO_PID, .light_depth = 8 },
	[SHED_CALLEES] = { .dropped_labels = UP_TO_PID, .light_depth = 1 },
	[SHED_STACKS] = { .dropped_labels = UP_TO_PID, .drops_stacks = true },
	[SHED_LABELS] = { .dropped_labels = ALL_BUT_STATE, .drops_stacks = true },
};
