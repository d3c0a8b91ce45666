/* Which processes get a capture's uprobes.
 *
 * A probe on a file is in every process that maps it, from its first instruction: that is exact,
 * but makes a process out of scope trap too. A probe on a process spares the others, but comes too
 * late for the first calls of one that starts meanwhile. So a file is probed as a whole unless it
 * is, or turns out to be, in use outside the scope. */
#pragma once

#include "base/map.h"
#include "collector/probe/probe_links.h"
#include "collector/reader/reader.h"

enum {
	PLACEMENT_MAX_LINKS = 512,
	/* After so many traps out of scope, all files are probed process by process. */
	PLACEMENT_MAX_FOREIGN_TRAPS = 10000,
};

struct placement {
	/* Set by the owner; the rest starts as zeroes. */
	struct probe_programs *programs;
	const struct targets *targets;
	struct reader *reader;
	bool is_all_in_scope;
	pid_t expected_pid; /* or 0: it gets probes before it maps the file */

	struct probe_links events, whole_files;
	struct probe_links retired; /* to be detached together */
	struct census census;
	ARRAY(struct placed_file) files;
	struct map processes; /* those in scope */
	bool is_listed;       /* they are as the census has them */
	size_t link_count;

	bool is_by_process, has_left_out; /* what the reader of the profile should know */
};

/* Attaches every site. Returns 0, or -errno with one sentence in @problem. */
int placement_start(struct placement *placement, struct buffer *problem);
/* Follows the processes that start and end. Call often. */
void placement_update(struct placement *placement);
/* Detaches all. */
void placement_clear(struct placement *placement);
