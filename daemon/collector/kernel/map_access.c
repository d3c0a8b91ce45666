#include "collector/kernel/map_access.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

int map_views_add(struct map_views *views, const struct bpf_map *map, size_t offset, size_t size,
		  int protection, void *out)
{
	void *address = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), (off_t)offset);

	if (address == MAP_FAILED)
		return -errno;
	*(void **)out = address;
	array_push(&views->list, (struct iovec){ address, size });
	return 0;
}

int map_views_add_array(struct map_views *views, const struct bpf_map *map, void *out)
{
	return map_views_add(views, map, 0,
			     (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map),
			     PROT_READ | PROT_WRITE, out);
}

void map_views_clear(struct map_views *views)
{
	array_foreach(view, &views->list)
		munmap(view->iov_base, view->iov_len);
	array_free(&views->list);
}

uint32_t map_drain_next(struct map_drain *drain, void *keys, void *values)
{
	uint32_t count = MAP_DRAIN_BATCH;

	if (drain->is_done)
		return 0;

	int r = bpf_map_lookup_and_delete_batch(drain->fd, &drain->cursor, &drain->cursor, keys,
						values, &count, NULL);

	/* The last batch comes with ENOENT. What other errors leave is drained later. */
	drain->is_done = r < 0;
	return r == 0 || r == -ENOENT ? count : 0;
}
