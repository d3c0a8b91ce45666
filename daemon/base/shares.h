/* How much of something that is scarce each process holds.
 *
 * To a process, a store looks fuller than it is by a quarter of what that process holds. So one
 * that takes without end finds it full at 80%, and the rest stays for its neighbours. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct shares {
	struct map by_pid;
};

void shares_init(struct shares *shares);
void shares_clear(struct shares *shares);
/* A negative @amount gives back. */
void shares_add(struct shares *shares, uint32_t pid, ssize_t amount);
size_t shares_get(const struct shares *shares, uint32_t pid);
/* Returns how full a store that holds @used looks to the process. */
size_t shares_fill(const struct shares *shares, uint32_t pid, size_t used);
