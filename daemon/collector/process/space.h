/* A process's executable mappings. A space is shared, by forked children and by walks that are not
 * finished yet, and is copied before it changes. */
#pragma once

#include "abi/records.h"
#include "collector/process/files.h"

/* What one mmap() mapped. It becomes a file only when a walk meets it. */
struct origin {
	unsigned holds;
	uint64_t device, inode, mapped_ns;
	struct file *file;
	/* Stands in for the file's own module in frames, where that is not to be had. */
	struct module *stand_in;
	bool is_opening;
	/* The process through which it could not be opened. One that shares it may still succeed.
	 */
	struct process_key gone_for;
	struct backoff retry;
	char path[];
};

struct mapping {
	uint64_t start, end, offset;
	uint64_t since_ns;
	struct origin *origin; /* NULL for code that belongs to no file */
	bool has_replaced_file;
};

struct space {
	unsigned holds;
	ARRAY(struct mapping) mappings; /* sorted and disjoint */
};

struct space *space_new(void);
struct space *space_hold(struct space *space);
/* Takes NULL. */
void space_drop(struct space *space);

const struct mapping *space_find(const struct space *space, uint64_t address);

/* Maps over whatever was there, in a copy if *@space is shared. Returns whether it changed. */
bool space_map(struct space **space, const struct map_report *report, uint64_t time_ns);
void space_unmap(struct space **space, uint64_t start, uint64_t end);

/* Returns the space that @scan found, with what @known has learnt since the scan began laid over
 * it. If @is_trusted, mappings that are the same in both keep their files. */
struct space *space_from_scan(const struct scan *scan, uint64_t began_ns, const struct space *known,
			      bool is_trusted);

struct origin *origin_hold(struct origin *origin);
void origin_drop(struct origin *origin);
