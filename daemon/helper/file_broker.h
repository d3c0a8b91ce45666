/* dwell-files, the helper that opens files for the server and hands it the descriptors.
 *
 * It has the collector's user, so the data directory and the secrets keep their owner and mode,
 * whoever the server is. It does only what file_grants.h covers, and never reads or writes a file.
 * Each call has a thread and a socket to itself, so a stuck file system holds up no other. */
#pragma once

#include "helper/file_grants.h"
#include "helper/privileges.h"
#include "helper/spawner.h"

/* The last two matter only to root, for files that another user has put in its data directory. */
#define FILE_BROKER_CAPABILITIES                                                                   \
	(CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(DAC_OVERRIDE) | CAPABILITY(FOWNER))

/* The collector's side; waits for no file. Returns a socket for one server, or -errno. The broker
 * ends with that server, or when the socket is closed unused. */
int file_broker_start(struct spawner *spawner, const file_grants *grants);

/* The server's side: from now on the broker at @socket makes the calls of base/file.h. The caller
 * closes @socket. If the broker is gone a call ends the process, so that the collector starts both
 * again. Returns 0 or -errno. */
int file_broker_use(int socket);
