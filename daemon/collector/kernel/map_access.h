/* Reading BPF maps: through memory, or in batches that empty them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "base/array.h"

struct bpf_map;

/* Parts of maps that are mapped here. All zeroes is none. */
struct map_views {
	ARRAY(struct iovec) list;
};

/* These two set the pointer at @out. They return 0 or -errno. */
int map_views_add(struct map_views *views, const struct bpf_map *map, size_t offset, size_t size,
		  int protection, void *out);
int map_views_add_array(struct map_views *views, const struct bpf_map *map, void *out);
void map_views_clear(struct map_views *views);

enum {
	MAP_DRAIN_BATCH = 256
};

/* Set the descriptor of a hash map; the rest starts as zeroes. */
struct map_drain {
	int fd;
	uint64_t cursor;
	bool is_done;
};

/* Moves up to MAP_DRAIN_BATCH entries out of the map. Returns how many, and 0 at the end. */
uint32_t map_drain_next(struct map_drain *drain, void *keys, void *values);
