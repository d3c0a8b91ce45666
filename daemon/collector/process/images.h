/* The processes in scope. An image is one program run by one process.
 *
 * The events must come in the order of their times. An image that was seen from its exec on, or
 * forked from one that was, needs nothing else; any other is scanned from /proc. */
#pragma once

#include <stdatomic.h>

#include "abi/maps.h"
#include "base/atom.h"
#include "collector/process/space.h"

enum {
	IMAGE_ANCESTORS = 3
};

struct image {
	struct image_key key;
	unsigned holds;
	const char *exe, *build_id; /* atoms, or NULL */
	uint64_t exe_address;       /* in a mapping of the executable */
	/* Their root directories can still lead to its files when it is gone. */
	pid_t ancestors[IMAGE_ANCESTORS];

	struct space *space; /* NULL once it has ended and no walk needs it */
	unsigned walks;
	bool is_complete;
	uint64_t seen_ns, ended_ns;
	uint64_t exec_ns; /* 0 unless it was seen */
	bool may_return;  /* it ended only by not being in a sweep */

	bool is_scanning, wants_scan;
	uint64_t scanned_ns, code_pages;
	/* For all reads of its mappings and memory. The flag tells the jobs already queued. */
	struct backoff retry;
	atomic_bool is_stuck;

	/* The runtimes'. Frames of generated code carry the epoch in which they were seen. */
	bool is_examined;
	uint32_t code_epoch;

	/* The publisher's. */
	bool is_wanted_in_kernel, is_changed, is_void_in_kernel;
	struct image_code published;
};

struct images {
	struct atoms *atoms;
	struct reader *reader;
	struct jobs *jobs;
	struct map by_key, live_by_pid;
	ARRAY(struct image *) changed; /* held, until the publisher takes them */
	uint64_t failures;
};

void images_init(struct images *images, struct atoms *atoms, struct reader *reader,
		 struct jobs *jobs);
void images_clear(struct images *images);

struct image *images_find(const struct images *images, const struct image_key *key);
/* Returns the image of a thread that was seen at @time_ns, a new one if need be. */
struct image *images_meet(struct images *images, const struct image_key *key, uint64_t time_ns);
/* Both take NULL. */
struct image *image_hold(struct image *image);
void image_drop(struct image *image);
/* A walk holds the image, and keeps its space past its end. */
void image_begin_walk(struct image *image);
void image_end_walk(struct image *image);

void images_fork(struct images *images, const struct process_record *record);
void images_exit(struct images *images, const struct process_record *record);
void images_unmap(struct images *images, const struct vacant_record *record);
/* These two ignore a PID that is not in scope. */
void images_exec(struct images *images, uint32_t pid, uint64_t time_ns);
void images_map(struct images *images, uint32_t pid, const struct map_report *report,
		uint64_t time_ns);
struct image *images_sweep(struct images *images, const struct swept_record *record);
/* Ends the images that the sweep which began at @began_ns has not seen. */
void images_end_unswept(struct images *images, uint64_t began_ns);
/* Events have been lost: no image's mappings can be trusted until it is scanned again. */
void images_distrust(struct images *images);

/* Starts a scan through thread @tid if the image's space is not complete. */
enum readiness images_need_space(struct images *images, struct image *image, pid_t tid);
/* Whether it is time to try a read of the image's mappings or memory, and how that went. */
bool image_may_read(struct image *image);
void images_note_read(struct images *images, struct image *image, int result);

/* Queues the image for the publisher, if the kernel has or wants its mappings. */
void images_note_change(struct images *images, struct image *image);
/* Forgets the images that nobody holds and that have not been alive since @before_ns. */
void images_forget(struct images *images, uint64_t before_ns);
