/* Divides the life of a process by the growth of its perf map or jitdump. A frame carries the
 * number of its epoch, which tells how long the file was when the frame was sampled. */
#pragma once

#include "collector/runtimes/jit/code_log.h"

struct epoch {
	uint32_t number;
	uint64_t began_ns;
	/* The file's size was at least the one when it began, and at most the other at its end. */
	uint64_t from_bytes, until_bytes;
};

/* The last one is open. */
typedef ARRAY(struct epoch) epoch_list;

void epochs_init(epoch_list *epochs, uint32_t number);

static inline struct epoch *epochs_open(const epoch_list *epochs)
{
	return &epochs->items[epochs->count - 1];
}

/* Begins an epoch if the file has grown, unless the open one is too young. */
void epochs_note_size(epoch_list *epochs, uint64_t size_bytes, uint64_t now_ns);
/* Begins an epoch after the file has been replaced, at a time that is not known. */
void epochs_note_version(epoch_list *epochs, uint64_t size_bytes, uint64_t now_ns);
struct code_question epochs_make_question(const epoch_list *epochs, uint64_t frame);
