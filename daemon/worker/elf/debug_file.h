/* Finds a file's separate debug information. Runs in the worker.
 *
 * Nothing can be opened inside the sandbox and nothing is parsed outside it. So a search first
 * opens every file that might be the one, and picks among them later. */
#pragma once

#include <limits.h>

#include "base/array.h"
#include "object/info.h"
#include "worker/elf/elf_file.h"

/* Names the file in which dwz has put what several debug files have in common. */
struct supplement_link {
	char build_id[BUILD_ID_SIZE]; /* empty if there is none */
	char path[PATH_MAX];
};

struct debug_places {
	int root_fd;           /* the process's root directory, or -1 */
	const char *path;      /* of the file within it */
	const char *cache_dir; /* of downloads, or "" */
};

typedef ARRAY(int) debug_candidates;

/* All zeroes is a search that has found nothing. */
struct debug_search {
	debug_candidates debug_fds, supplement_fds;
};

/* Before the sandbox. */
void debug_search_open(struct debug_search *search, const struct debug_places *places,
		       const struct object_info *info, const struct supplement_link *link);

/* Inside the sandbox. Both return NULL unless a file really belongs to @info or @link. It can be
 * read until the search is closed. */
struct elf_file *debug_search_pick(const struct debug_search *search,
				   const struct object_info *info);
struct elf_file *debug_search_pick_supplement(const struct debug_search *search,
					      const struct supplement_link *link);
void debug_search_close(struct debug_search *search);

void debug_file_read_supplement_link(const struct elf_file *file, struct supplement_link *link);

/* Returns the symbols that @file carries compressed, known as MiniDebugInfo, or NULL. */
struct elf_file *debug_file_unpack_embedded(const struct elf_file *file);
