#include "collector/kernel/counts.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "collector/kernel/map_access.h"

enum {
	GROWTH_STEP = 4096
};

static int create_map(uint32_t capacity)
{
	return bpf_map_create(BPF_MAP_TYPE_HASH, "dwell_weights", sizeof(struct sample_key),
			      sizeof(struct weights), capacity, NULL);
}

int counts_open(struct counts *counts)
{
	for (size_t i = 0; i < COUNT_OF(counts->fds); i++) {
		counts->fds[i] = create_map(counts->least_capacity);
		if (counts->fds[i] < 0)
			return counts->fds[i];
		counts->capacities[i] = counts->least_capacity;
	}
	return counts_flip(counts, 0);
}

void counts_close(struct counts *counts)
{
	for (size_t i = 0; i < COUNT_OF(counts->fds); i++)
		fd_close(&counts->fds[i]);
}

/* Replaces the map that is not in use, which is empty. If that fails, the old one will do. */
static void resize_idle_map(struct counts *counts, uint32_t capacity)
{
	unsigned idle = !counts->active;

	if (capacity == counts->capacities[idle])
		return;

	auto_close int fd = create_map(capacity);

	if (fd >= 0 && dup3(fd, counts->fds[idle], O_CLOEXEC) >= 0)
		counts->capacities[idle] = capacity;
}

int counts_flip(struct counts *counts, size_t sleeper_count)
{
	size_t wanted = counts->least_capacity + sleeper_count / GROWTH_STEP * GROWTH_STEP;

	resize_idle_map(counts, MIN(wanted, counts->most_capacity));

	int r = bpf_map_update_elem(counts->holder_fd, &(uint32_t){ 0 },
				    &counts->fds[!counts->active], BPF_ANY);

	if (r == 0)
		counts->active = !counts->active;
	return r;
}

size_t counts_drain(struct counts *counts, count_handler_fn *handle, void *context)
{
	struct map_drain drain = { .fd = counts->fds[!counts->active] };
	struct sample_key keys[MAP_DRAIN_BATCH];
	struct weights weights[MAP_DRAIN_BATCH];
	size_t total = 0;

	for (uint32_t count; (count = map_drain_next(&drain, keys, weights)); total += count)
		for (uint32_t i = 0; i < count; i++)
			handle(context, &keys[i], &weights[i]);
	return total;
}

uint32_t counts_capacity(const struct counts *counts)
{
	return counts->capacities[counts->active];
}
