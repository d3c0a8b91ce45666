/* The labels of --label. They are the same on all that this process writes, so no profile and no
 * history holds them, and each writer adds them. */
#pragma once

#include "base/buffer.h"

/* With all of dwell's own, they fit in the 30 labels that Pyroscope allows a series. */
enum {
	FIXED_LABELS_MAX = 12,
	FIXED_LABEL_MAX_NAME_BYTES = 63,
	FIXED_LABEL_MAX_VALUE_BYTES = 255,
};

struct fixed_label {
	const char *name, *value;
};

/* All zeroes is none. An item without a name follows the last. */
struct fixed_labels {
	struct fixed_label items[FIXED_LABELS_MAX + 1];
};

/* Adds "NAME=VALUE". Returns 0, or -EINVAL with what it takes in @expected. */
int fixed_labels_add(struct fixed_labels *labels, const char *text, struct buffer *expected);
void fixed_labels_clear(struct fixed_labels *labels);

/* Makes @labels, or none if it is NULL, those of the process. Call while it has one thread. */
void fixed_labels_use(const struct fixed_labels *labels);
/* Returns the first of the process's labels. */
const struct fixed_label *fixed_labels_get(void);
/* Returns the value of the one called @name, or NULL. */
const char *fixed_labels_find(const char *name);
