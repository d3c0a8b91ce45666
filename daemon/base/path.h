/* Opens paths that another user controls. Each call can wait for a file system for ever, and
 * returns a descriptor or -errno. */
#pragma once

/* Gives an O_PATH descriptor for @path as a process whose root is @root_fd would see it: neither
 * links nor ".." lead out. */
int path_find_in_root(int root_fd, const char *path);

/* Opens the file behind the O_PATH descriptor @path_fd for reading. Fails with -ENOEXEC unless it
 * is an ordinary file with something in it: a FIFO would block, and reading a device or a file of
 * the kernel's can have effects. */
int path_reopen(int path_fd);

/* Both of the above. */
int path_open_in_root(int root_fd, const char *path);
