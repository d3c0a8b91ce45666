/* Which files the server may have. The file broker asks here about each call, and the call may
 * come from a server that has been taken over.
 *
 * In the data directory it can make only regular files that no other user can read, and none in a
 * subdirectory. So it can leave nothing there that would mislead a privileged process. */
#pragma once

#include "base/array.h"
#include "base/file.h"

/* The collector's own part of the data directory. */
#define DOWNLOADS_NAME "debuginfod"

enum file_grant_kind {
	GRANT_FILE,        /* to read that file, whatever has its name at the time */
	GRANT_SOURCE_TREE, /* to read the regular files under that directory, except hidden ones */
	GRANT_DATA_DIR,    /* to list that directory, and to keep regular files in it */
};

struct file_grant {
	enum file_grant_kind kind;
	const char *path; /* borrowed */
};

typedef ARRAY(struct file_grant) file_grants;

/* Does nothing if @path is NULL. */
void file_grants_add(file_grants *grants, enum file_grant_kind kind, const char *path);

/* As file_call_directly() if one of @grants covers @call, and else -EACCES. */
int file_grants_call(const file_grants *grants, const struct file_call *call, struct stat *status);
