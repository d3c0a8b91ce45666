/* Damaged files, which are renamed to history.db.damaged-SECONDS with their logs. Their bytes never
 * change. One becomes read-only once all that is sound in it has been copied, a mark that needs no
 * room on the disk. Functions return 0 or -errno. */
#pragma once

#include "base/array.h"
#include "server/store/raw_database.h"

struct set_aside {
	char *path;
	uint64_t unix_s; /* when it was set aside; later ones have higher numbers */
	uint64_t size_bytes;
	bool is_salvaged;

	/* Until it is salvaged: its contents, once they have been opened, and how many of its
	 * chapters, from the newest on, are done. */
	struct raw_database *contents;
	size_t done_count;
	bool has_room; /* the disk had it for a copy */
};

typedef ARRAY(struct set_aside) set_aside_list; /* oldest first */

/* Makes @files agree with what is in the directory of the history at @path. Finishes a move that
 * was interrupted. */
int set_aside_update(set_aside_list *files, const char *path);
/* Renames the history at @path, which nobody may have open, and adds it to @files. */
int set_aside_move(set_aside_list *files, const char *path, uint64_t now_unix_ns);
int set_aside_mark_salvaged(struct set_aside *file);
/* Deletes the file, and takes it off the list. */
int set_aside_delete(set_aside_list *files, struct set_aside *file);
void set_aside_clear(set_aside_list *files);
