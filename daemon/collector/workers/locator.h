/* Finds the program or library that a person means by a name. A helper process does it, since any
 * path can lead to a file system that does not answer. */
#pragma once

#include <limits.h>

#include "helper/spawner.h"

/* By a file's first bytes. */
enum file_kind {
	FILE_OTHER,
	FILE_ELF,
	FILE_SCRIPT,
	FILE_BYTECODE, /* a jar, a Java class or a .NET assembly */
};

struct located_file {
	int fd;      /* O_PATH */
	int root_fd; /* O_PATH: for a name in /proc/PID, that process's root; else -1 */
	struct located_facts {
		uint64_t device, inode;
		enum file_kind kind;
		char path[PATH_MAX]; /* without links */
	} facts;
};

/* A @name with a slash is a path. Any other is looked for on PATH, among the libraries, where
 * "libc" stands for libc.so.6, and in the working directory. The caller closes the descriptors.
 * Blocks, within limits. Returns 0 or -errno. */
int locator_find(struct spawner *spawner, const char *name, struct located_file *file);
