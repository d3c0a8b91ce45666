#include "collector/runtimes/jit/epochs.h"

#include "abi/stack.h"
#include "base/clock.h"

/* Each epoch gives a stack a new hash, so they must not be too short. */
#define MIN_EPOCH_NS (350 * NS_PER_MS)
/* By then only sleepers have its frames. Their code cannot have been replaced. */
#define EPOCH_KEPT_NS (60 * NS_PER_S)

void epochs_init(epoch_list *epochs, uint32_t number)
{
	array_push(epochs, (struct epoch){ number, 0, 0, UINT64_MAX });
}

static void begin_epoch(epoch_list *epochs, uint64_t size_bytes, uint64_t now_ns)
{
	uint32_t number = (epochs_open(epochs)->number + 1) % (1 << FRAME_EPOCH_BITS);

	array_push(epochs, (struct epoch){ number, now_ns, size_bytes, UINT64_MAX });
	while (epochs->items[1].began_ns + EPOCH_KEPT_NS < now_ns)
		array_remove(epochs, 0, 1);
}

void epochs_note_size(epoch_list *epochs, uint64_t size_bytes, uint64_t now_ns)
{
	struct epoch *open = epochs_open(epochs);

	/* The kernel uses an epoch until a moment after the next has begun. */
	if (epochs->count > 1 && open[-1].until_bytes == UINT64_MAX)
		open[-1].until_bytes = size_bytes;
	if (size_bytes > open->from_bytes && open->began_ns + MIN_EPOCH_NS < now_ns)
		begin_epoch(epochs, size_bytes, now_ns);
}

void epochs_note_version(epoch_list *epochs, uint64_t size_bytes, uint64_t now_ns)
{
	array_foreach(epoch, epochs)
		*epoch = (struct epoch){ epoch->number, epoch->began_ns, 0, UINT64_MAX };
	begin_epoch(epochs, size_bytes, now_ns);
}

struct code_question epochs_make_question(const epoch_list *epochs, uint64_t frame)
{
	array_foreach(epoch, epochs)
		if (frame_generated(epoch->number, frame) == frame)
			return (struct code_question){ frame, epoch->from_bytes,
						       .until_bytes = epoch->until_bytes };
	return (struct code_question){ frame, UINT64_MAX, .until_bytes = UINT64_MAX };
}
