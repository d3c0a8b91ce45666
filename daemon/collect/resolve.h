/* Turns a closed window into a profile, with the names that are known by now. */
#pragma once

#include "collect/window.h"
#include "object/kallsyms.h"
#include "process/cgroups.h"
#include "profile/profile.h"

struct resolver {
	struct namer *namer;
	struct cgroups *cgroups;
	struct kallsyms *kallsyms;
	uint64_t period_ns;
};

struct profile *resolve_window(struct resolver *resolver, const struct window *window);
