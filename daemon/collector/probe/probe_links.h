/* Attaching a capture's programs. A link is a descriptor, so none outlives the process. Attaching
 * and detaching wait for the probed processes' locks, and for RCU. */
#pragma once

#include "collector/probe/probe_programs.h"

/* BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define PROBE_ATTACH_MULTI 48

enum {
	PROBE_ALL_PROCESSES = -1
};

/* All zeroes is none. */
struct probe_links {
	ARRAY(struct bpf_link *) single;
	ARRAY(int) multi_fds;
};

/* These return 0 or -errno, and leave in @links what they have attached. */

/* @site is the index of a tracepoint or of page faults. */
int probe_links_add_event(struct probe_links *links, const struct probe_programs *programs,
			  const struct targets *targets, size_t site);
/* Attaches all sites of one file, for @pid or PROBE_ALL_PROCESSES. Of @role it takes the two
 * members about narrowing. */
int probe_links_add_file(struct probe_links *links, const struct probe_programs *programs,
			 const struct targets *targets, size_t file, pid_t pid,
			 union probe_cookie role);

size_t probe_links_count(const struct probe_links *links);
void probe_links_move(struct probe_links *to, struct probe_links *from);
/* Detaching many at once takes little longer than detaching one. */
void probe_links_clear(struct probe_links *links);
