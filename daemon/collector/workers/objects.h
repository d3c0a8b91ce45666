/* What the daemon learns from ELF files. Each is parsed in a sandboxed worker process that sees no
 * other file, and every reply is checked.
 *
 * The calls block, within limits, and are thread-safe. They return 0, -ENOEXEC for a file that is
 * not usable ELF or that killed its worker, -ESTALE for one that is no longer what it was,
 * -ETIMEDOUT, or another -errno. Only the first two are final. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "collector/workers/locator.h"
#include "helper/spawner.h"
#include "object/info.h"
#include "object/sites.h"
#include "object/unwinder.h"

struct objects;

struct objects_options {
	struct spawner *spawner;
	const char *data_dir;          /* holds downloaded debug files; NULL for no downloads */
	size_t worker_memory_bytes;    /* for all workers together */
	uint64_t download_cache_bytes; /* 0 for 256 MB */
};

/* The descriptors are O_PATH and stay the caller's. The daemon never holds a file open for
 * reading, because even close() waits for a FUSE server. */
struct object_source {
	int file_fd;
	int root_fd;      /* the root directory of a process that maps the file, or -1 */
	const char *path; /* within that root */
};

int objects_new(const struct objects_options *options, struct objects **out);
void objects_free(struct objects *objects);
DEFINE_CLEANUP(objects)

/* Forgets the workers that have ended for want of work. Every other call does so too; a caller that
 * may make none for long calls this now and then. Does not block. */
void objects_trim(struct objects *objects);

/* Ends any worker that has stayed with this file open, as one with large DWARF does. Does not
 * block. */
void objects_release_file(struct objects *objects, const struct object_info *info);

/* The workers that have died or met a limit, even where the next one then did their work. */
uint64_t objects_count_failures(const struct objects *objects);

/* Returns an O_PATH descriptor of a copy of this kernel's vDSO, or -errno. */
int objects_open_vdso(void);

int objects_identify(struct objects *objects, const struct object_source *source,
		     struct object_info *info);

/* The caller frees table->words. */
int objects_read_table(struct objects *objects, const struct object_source *source,
		       const struct object_info *info, const struct table_choice *choice,
		       struct unwind_table *table);

/* Gives one place for each of the ascending file @offsets, from symbols. A caller's offset lies
 * inside its call instruction. */
int objects_name(struct objects *objects, const struct object_source *source,
		 const struct object_info *info, const uint64_t *offsets, size_t count,
		 struct object_names **out);

/* Replaces *@names, which objects_name() gave, with names that have lines and inlined functions,
 * if DWARF has any. That can take far longer than symbols. Call it from one thread at a time, so
 * that it always leaves memory for other calls. */
void objects_add_lines(struct objects *objects, const struct object_source *source,
		       struct object_names **names);

/* Fills the empty @sites with the functions that @glob matches, or for NULL with every marker. */
int objects_find_sites(struct objects *objects, const struct object_source *source,
		       const struct object_info *info, const char *glob,
		       struct object_sites *sites);

/* As locator_find(), with the spawner of @objects. */
int objects_locate(struct objects *objects, const char *name, struct located_file *file);
