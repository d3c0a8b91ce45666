/* The stretches of time that damage has cost, kept in the file history.lost. Replies name them long
 * after the damaged file has gone. */
#pragma once

#include "base/array.h"
#include "server/store/head.h"

#define LOSSES_NAME "history.lost"

struct loss {
	struct extent extent;
	/* The windows are there, but for the stacks and IDs of threads that slept through them. */
	bool is_partial;
};

typedef ARRAY(struct loss) loss_list;

/* Adds @loss, as part of the last one if it continues that. */
void losses_add(loss_list *losses, struct loss loss);
/* These return 0 or -errno. A file that is missing or damaged has no losses. */
int losses_load(loss_list *losses, const char *directory);
int losses_save(const loss_list *losses, const char *directory);
