/* Turns --cgroup and --pid into what the BPF programs match against. */
#pragma once

#include "base/array.h"
#include "collect/collector.h"

struct scope {
	uint32_t pid_namespace;
	uint64_t cgroup_root_id;
	ARRAY(uint64_t) cgroups, pids;
};

/* Fills the empty @scope. Logs what is wrong and returns -errno, or returns 0. */
int scope_resolve(const struct collector_options *options, struct scope *scope);
void scope_clear(struct scope *scope);

/* Returns where cgroup v2 is mounted, for the caller to free, or NULL. */
char *scope_find_cgroup_mount(void);
