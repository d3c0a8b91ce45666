/* Confines the server, which parses requests, runs users' patterns and speaks TLS. */
#pragma once

#include "helper/spawner.h"

/* The server's user and group when dwell runs as root. It has no account and owns no file, and lies
 * above the ranges from which adduser, systemd, SSSD and container runtimes take theirs. */
#define SERVER_SANDBOX_ID 2100000000

/* Gives up root and every capability. From here on the process can use the network, start threads,
 * read what its user may, and use the descriptors that it has or is sent. It cannot start a
 * process, reach another process, or change a file by its name. Such calls fail with ENOSYS, which
 * makes a newer C library fall back to older ones.
 *
 * It gets a @spawner that runs @helper and nothing else. That has no privileges either, but no
 * filter: it is for the modules of NSS, which may make any call.
 *
 * Call it while the process has one thread. Returns 0 or -errno. */
int server_sandbox_enter(helper_main_fn *helper, struct spawner **spawner);
