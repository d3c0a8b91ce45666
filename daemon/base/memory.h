/* Keeps the whole of dwell within --max-memory.
 *
 * Each part has a share, and together they have more than there is, since few need theirs at once.
 * So what is really in use is measured, and near the limit all shares shrink. A process has one
 * limit, and none until it is set. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Call before there are threads that ask. */
void memory_set_limit(size_t limit_bytes);
size_t memory_limit_bytes(void);
/* Tells what counts beside this process's heap and stacks, and changes slowly. */
void memory_set_outside(size_t bytes);
/* Tells of a BPF map that is not in that figure, or with a negative number that it is gone. */
void memory_add_outside(ssize_t bytes);
/* Sets room aside for a helper, or with a negative number gives it back. */
void memory_claim(ssize_t bytes);

/* What is used, without the claims. */
size_t memory_used_bytes(void);
/* What is neither used, claimed nor in reserve, as of a millisecond ago at most. */
size_t memory_room_bytes(void);
/* Returns what a part may keep now: its whole share while 3/8 of the limit are free, and an eighth
 * of it at the least. */
size_t memory_allowance(size_t share_bytes);
/* Whether what is used, without the claims, makes the shares shrink. */
bool memory_is_tight(void);
