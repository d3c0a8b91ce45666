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

/* The collector and the server have one limit. Each reads the other's heap from the kernel, and the
 * server reads the rest from a ledger that only the collector can write. The first two are for the
 * collector, which hands both descriptors to the third. Call those that return 0 or -errno before
 * there are threads. */
int memory_share(int *ledger_fd, int *statm_fd);
void memory_count_process(pid_t pid);
/* Takes over @statm_fd. The three functions that tell of memory must not be called after it. */
int memory_join(int ledger_fd, int statm_fd);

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
