/* The files that walks have met, each on the mount through which a process maps it.
 *
 * A file's descriptors are kept while a process maps it, which holds up nothing that the process
 * does not, and after that only until its frames have their names. So names outlive an upgrade or
 * a deletion. A file in the way of an unmount is named at once, any other at the next cut. */
#pragma once

#include "base/jobs.h"
#include "collector/process/modules.h"
#include "collector/reader/reader.h"

/* Whether something that a walk needs is there. */
enum readiness {
	IS_READY,
	IS_COMING,
	IS_UNAVAILABLE, /* has failed; it is tried again, but nobody should wait for that */
};

static inline enum readiness readiness_after(const struct backoff *retry)
{
	return backoff_has_failed(retry) ? IS_UNAVAILABLE : IS_COMING;
}

/* How processes with one root directory report a mapping of a file. */
struct file_alias {
	uint64_t root_id, device, inode, path_hash;
};

struct file_key {
	struct file_stamp stamp;
	struct file_id root;
	uint64_t path_hash;
};

struct file {
	struct files *files;
	struct file_key key;
	struct file_alias alias;
	char *path;
	struct object_source source; /* its descriptors are -1 once it is closed */
	unsigned holds;
	uint64_t opened_ns;
	bool is_local;
	bool is_recurring; /* it has been closed and opened again */

	struct module *module; /* once it is identified */
	struct object_info info;
	bool is_elf, is_identifying;
	struct backoff retry;
};

struct files {
	struct modules *modules;
	struct objects *objects;
	struct jobs *jobs, *close_jobs;
	struct map by_key, by_alias;
	struct file *vdso; /* or NULL */
	struct file_id own_root;
	bool needs_tidying; /* a file may be in the way of an unmount */
};

void files_init(struct files *files, struct modules *modules, struct objects *objects,
		struct jobs *jobs, struct jobs *close_jobs);
/* Call once the jobs have ended. */
void files_clear(struct files *files);

/* Returns a held file, and takes the descriptors of @opened. */
struct file *files_add(struct files *files, struct opened_file *opened,
		       const struct file_alias *alias, const char *path);
/* Returns the file, held, if it is open, local and unchanged, else NULL. A program that runs again
 * and again is thus not opened each time. */
struct file *files_find(struct files *files, const struct file_alias *alias);
struct file *file_hold(struct file *file);
/* Takes NULL. */
void file_drop(struct file *file);

/* These start what is missing. The second includes the first, and if it is ready sets *@rule to the
 * rule for a file @offset. */
enum readiness files_need_module(struct files *files, struct file *file);
enum readiness files_need_rule(struct files *files, struct file *file, uint64_t offset,
			       struct unwind_rule *rule);

/* The last close of a deleted file, or on a lazily unmounted file system, waits for the disk.
 * Either descriptor may be -1. */
void files_close_later(struct files *files, int fd, int other_fd);
/* Closes, and later forgets, the files that nobody holds. */
void files_tidy(struct files *files, uint64_t now_ns);
