/* The kernel's tracepoints, from tracefs. Each function returns 0, or -errno with one sentence in
 * @problem. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

#define PAGE_FAULTS_EVENT "page-faults"
#define TRACEPOINTS_MOUNTS "/proc/mounts"

/* All zeroes is none. */
struct tracepoints {
	char *directory;
	bool has_mount;
	int mount_fd;
	ARRAY(char *) names; /* CATEGORY:NAME, sorted; only those that can take a BPF program */
};

#define auto_tracepoints __attribute__((cleanup(tracepoints_clear))) struct tracepoints

/* @mounts is a file in the form of TRACEPOINTS_MOUNTS. */
int tracepoints_read(struct tracepoints *tracepoints, const char *mounts, struct buffer *problem);
/* Returns -EINVAL for an unknown @name. */
int tracepoints_find(const struct tracepoints *tracepoints, const char *name, uint64_t *id,
		     struct buffer *problem);
void tracepoints_clear(struct tracepoints *tracepoints);
