/* The directory for dwell's own files. */
#pragma once

/* Creates @path and its parents with mode 0700, and checks that this user and nobody else can
 * change it. Logs a failure with its fix. Returns 0 or -errno. */
int data_dir_prepare(const char *path);
