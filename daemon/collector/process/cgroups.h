/* The owners of the cgroups that samples have come from. */
#pragma once

#include "abi/maps.h"
#include "base/backoff.h"
#include "base/jobs.h"
#include "base/map.h"
#include "collector/reader/reader.h"

struct cgroups {
	struct reader *reader;
	struct jobs *jobs;
	struct map by_id;
	unsigned first_lookups; /* for container names, under way */
};

void cgroups_init(struct cgroups *cgroups, struct reader *reader, struct jobs *jobs);
void cgroups_clear(struct cgroups *cgroups);

void cgroups_add(struct cgroups *cgroups, const struct cgroup_record *record);
/* Returns what is known so far, until the next call that changes @cgroups. Never NULL. */
const struct owner *cgroups_use(struct cgroups *cgroups, uint64_t id, uint64_t now_ns);
/* Forgets unused cgroups, well after the kernel has been told to announce them anew. */
void cgroups_forget(struct cgroups *cgroups, const struct announced *announced, uint64_t now_ns);
