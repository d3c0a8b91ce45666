/* Turns --cgroup and --pid into what the BPF programs match against. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "collector/kernel/options.h"

struct scope {
	uint32_t pid_namespace;
	uint64_t cgroup_root_id;
	ARRAY(uint64_t) cgroups, pids;
};

/* Fills the empty @scope. Returns 0, or -EINVAL with a sentence in @problem. */
int scope_resolve(const struct collector_options *options, struct scope *scope,
		  struct buffer *problem);
void scope_clear(struct scope *scope);

bool scope_is_whole_machine(const struct collector_options *options);

/* Returns where cgroup v2 is mounted, for the caller to free, or NULL. */
char *scope_find_cgroup_mount(void);
