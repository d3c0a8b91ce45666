#include "collector/kernel/kernel_regions.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"

enum {
	MAX_BPF_FUNCTIONS = 257, /* the verifier's limit, and the main function */
	MAX_MODULES_BYTES = 4 << 20,
};

/* A line is "name size references users state address". */
static void add_module(char *line, kernel_regions *regions)
{
	struct kernel_region region = { 0 };
	const char *name = strsep(&line, " ");
	const char *address = line ? strstr(line, " 0x") : NULL;

	if (!address)
		return;
	snprintf(region.owner, sizeof(region.owner), "%s", name);
	region.size = strtoull(line, NULL, 10);
	region.start = strtoull(address, NULL, 16);
	if (region.start)
		array_push(regions, region);
}

static int bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
	return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

static void add_program(uint32_t id, kernel_regions *regions)
{
	uint64_t starts[MAX_BPF_FUNCTIONS] = { 0 };
	uint32_t sizes[MAX_BPF_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = MAX_BPF_FUNCTIONS,
				      .jited_ksyms = (uintptr_t)starts,
				      .nr_jited_func_lens = MAX_BPF_FUNCTIONS,
				      .jited_func_lens = (uintptr_t)sizes };
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.prog_id = id;

	auto_close int fd = bpf(BPF_PROG_GET_FD_BY_ID, &attributes);

	attributes.info.bpf_fd = fd;
	attributes.info.info_len = sizeof(info);
	attributes.info.info = (uintptr_t)&info;
	if (fd < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, &attributes) < 0)
		return;
	for (size_t i = 0; i < MAX_BPF_FUNCTIONS && starts[i]; i++)
		array_push(regions,
			   (struct kernel_region){ starts[i], sizes[i], id, "bpf", false });
}

static int compare_regions(const void *a, const void *b)
{
	return compare_numbers(((const struct kernel_region *)a)->start,
			       ((const struct kernel_region *)b)->start);
}

void kernel_regions_read(const char *proc_dir, kernel_regions *regions)
{
	auto_free char *path = xasprintf("%s/modules", proc_dir);
	auto_buffer modules = { 0 };
	union bpf_attr next;

	if (buffer_read_file(&modules, path, MAX_MODULES_BYTES) == 0)
		for (char *rest = modules.data; rest;)
			add_module(strsep(&rest, "\n"), regions);
	memset(&next, 0, sizeof(next));
	for (; bpf(BPF_PROG_GET_NEXT_ID, &next) == 0; next.start_id = next.next_id)
		add_program(next.next_id, regions);
	array_sort(regions, compare_regions);
	/* A module's size includes its data, which from Linux 6.4 lies elsewhere. */
	for (size_t i = 0; i + 1 < regions->count; i++) {
		struct kernel_region *region = &regions->items[i];

		region->size = MIN(region->size, region[1].start - region->start);
	}
}

static int compare_to_region(const void *key, const void *item)
{
	const struct kernel_region *region = item;
	uint64_t address = *(const uint64_t *)key;

	return address < region->start ? -1 : address - region->start >= region->size;
}

const struct kernel_region *kernel_regions_find(const kernel_regions *regions, uint64_t address)
{
	return regions->count ? bsearch(&address, regions->items, regions->count,
					sizeof(*regions->items), compare_to_region)
			      : NULL;
}
