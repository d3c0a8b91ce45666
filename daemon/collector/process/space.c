#include "collector/process/space.h"

#include <glib.h>

#include "abi/maps.h"
#include "base/holds.h"

struct origin *origin_hold(struct origin *origin)
{
	if (origin)
		origin->holds++;
	return origin;
}

void origin_drop(struct origin *origin)
{
	if (!origin || !holds_release(&origin->holds))
		return;
	file_drop(origin->file);
	module_drop(origin->stand_in);
	free(origin);
}

static bool is_file(const struct map_report *report)
{
	/* Shared and huge anonymous memory are named like files, and so is .NET's code. */
	static const char *const impostors[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
						 "/memfd:doublemapper" };

	if (report->offset + (report->end - report->start) > FRAME_OFFSET_MASK)
		return false;
	for (size_t i = 0; i < COUNT_OF(impostors); i++)
		if (strncmp(report->path, impostors[i], strlen(impostors[i])) == 0)
			return false;
	/* Its precompiled images are not ELF, and only the process knows their names. */
	return report->path[0] == '/' && !g_str_has_suffix(report->path, ".dll");
}

/* The caller holds the mapping's origin. */
static struct mapping mapping_from_report(const struct map_report *report, uint64_t time_ns)
{
	struct mapping mapping = { .start = report->start,
				   .end = report->end,
				   .since_ns = time_ns };
	size_t path_size = strlen(report->path) + 1;

	if (is_file(report))
		mapping.offset = report->offset;
	else if (strcmp(report->path, "[vdso]") != 0)
		return mapping;
	mapping.origin = xcalloc(1, sizeof(struct origin) + path_size);
	*mapping.origin = (struct origin){
		.holds = 1, .device = report->device, .inode = report->inode, .mapped_ns = time_ns
	};
	memcpy(mapping.origin->path, report->path, path_size);
	return mapping;
}

struct space *space_new(void)
{
	return space_hold(xcalloc(1, sizeof(struct space)));
}

struct space *space_hold(struct space *space)
{
	space->holds++;
	return space;
}

void space_drop(struct space *space)
{
	if (!space || !holds_release(&space->holds))
		return;
	array_foreach(mapping, &space->mappings)
		origin_drop(mapping->origin);
	array_free(&space->mappings);
	free(space);
}

/* Returns the index of the first mapping that ends above @address. */
static size_t search(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	size_t index = search(space, address);

	if (index == space->mappings.count || space->mappings.items[index].start > address)
		return NULL;
	return &space->mappings.items[index];
}

static void insert_at(struct space *space, size_t index, struct mapping mapping)
{
	size_t moved = space->mappings.count - index;

	array_extend(&space->mappings, 1);

	struct mapping *slot = &space->mappings.items[index];

	memmove(slot + 1, slot, moved * sizeof(*slot));
	*slot = mapping;
	origin_hold(mapping.origin);
}

/* Makes sure that no mapping spans @address, and returns the index of the first one above it. */
static size_t split_at(struct space *space, uint64_t address)
{
	size_t index = search(space, address);

	if (!space_find(space, address) || space->mappings.items[index].start == address)
		return index;

	struct mapping upper = space->mappings.items[index];

	space->mappings.items[index].end = address;
	upper.offset += address - upper.start;
	upper.start = address;
	insert_at(space, index + 1, upper);
	return index + 1;
}

/* Returns whether a file was mapped there. */
static bool clear_range(struct space *space, uint64_t start, uint64_t end)
{
	size_t first = split_at(space, start), beyond = split_at(space, end);
	bool had_file = false;

	for (size_t i = first; i < beyond; i++) {
		had_file |= space->mappings.items[i].origin != NULL;
		origin_drop(space->mappings.items[i].origin);
	}
	array_remove(&space->mappings, first, beyond - first);
	return had_file;
}

static void overlay(struct space *space, struct mapping mapping)
{
	/* A JIT compiler makes its memory executable a page at a time. */
	const struct mapping *below = space_find(space, mapping.start - 1);
	const struct mapping *above = space_find(space, mapping.end);

	if (!mapping.origin && below && !below->origin)
		mapping.start = below->start;
	if (!mapping.origin && above && !above->origin)
		mapping.end = above->end;

	mapping.has_replaced_file |= clear_range(space, mapping.start, mapping.end);
	if (space->mappings.count < 1 << MAX_MAPPINGS_LOG2)
		insert_at(space, search(space, mapping.start), mapping);
}

static struct space *unshare_space(struct space *space)
{
	if (space->holds == 1)
		return space;

	struct space *copy = space_new();

	array_foreach(mapping, &space->mappings)
		insert_at(copy, copy->mappings.count, *mapping);
	space_drop(space);
	return copy;
}

void space_unmap(struct space **space, uint64_t start, uint64_t end)
{
	*space = unshare_space(*space);
	clear_range(*space, start, end);
}

bool space_map(struct space **space, const struct map_report *report, uint64_t time_ns)
{
	struct mapping mapping = mapping_from_report(report, time_ns);
	const struct mapping *old = space_find(*space, report->start);

	if (!mapping.origin && old && !old->origin && old->end >= mapping.end)
		return false;
	*space = unshare_space(*space);
	overlay(*space, mapping);
	origin_drop(mapping.origin);
	return true;
}

static bool is_same_file(const struct mapping *a, const struct mapping *b)
{
	return a->origin && b->origin && a->origin->inode == b->origin->inode &&
	       a->start - a->offset == b->start - b->offset;
}

struct space *space_from_scan(const struct scan *scan, uint64_t began_ns, const struct space *known,
			      bool is_trusted)
{
	struct space *space = space_new();

	array_foreach(report, &scan->mappings) {
		struct mapping mapping = mapping_from_report(report, began_ns);
		const struct mapping *old = is_trusted ? space_find(known, mapping.start) : NULL;
		struct origin *fresh = mapping.origin;

		if (old && is_same_file(old, &mapping) &&
		    (old->origin->file || !old->origin->gone_for.pid)) {
			mapping.origin = old->origin;
			mapping.since_ns = old->since_ns;
			mapping.has_replaced_file = old->has_replaced_file;
		}
		overlay(space, mapping);
		origin_drop(fresh);
	}
	array_foreach(mapping, &known->mappings) {
		const struct mapping *scanned = space_find(space, mapping->start);
		bool is_in_scan = scanned && scanned->origin == mapping->origin &&
				  scanned->end >= mapping->end;

		if (mapping->since_ns >= began_ns && !is_in_scan)
			overlay(space, *mapping);
	}
	return space;
}
