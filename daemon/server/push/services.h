/* Keeps the number of series down: each name of a service is dozens of them on the server. */
#pragma once

#include "profile/profile.h"

enum {
	SERVICES_MAX = 200,
	SERVICES_MAX_LABEL_BYTES = 2048, /* Pyroscope refuses a profile with a longer label */
};

#define SERVICES_KERNEL "[kernel]"
#define SERVICES_OTHER "[other]"

/* Returns a copy of @profile without @dropped_labels, in which every sample has one of at most
 * SERVICES_MAX service names that stay the same from run to run and from host to host. It goes by
 * the label exe too. Samples that weigh nothing are left out. */
struct profile *services_settle(struct profile *profile, uint32_t dropped_labels);
