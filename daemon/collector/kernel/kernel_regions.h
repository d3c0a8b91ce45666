/* Where the kernel has put modules and BPF programs. kallsyms tells where their functions start,
 * but not where the last one ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct kernel_region {
	uint64_t start, size;
	uint64_t tag;     /* a BPF program's ID: another can take its place and size */
	char owner[64];   /* a module's name, or "bpf" */
	bool is_unloaded; /* for the holder of an older list to note */
};

typedef ARRAY(struct kernel_region) kernel_regions;

/* Fills the empty @regions, in ascending order. Listing BPF programs takes CAP_SYS_ADMIN; without
 * it they are left out. */
void kernel_regions_read(const char *proc_dir, kernel_regions *regions);

/* Returns the region that holds @address, or NULL. */
const struct kernel_region *kernel_regions_find(const kernel_regions *regions, uint64_t address);
