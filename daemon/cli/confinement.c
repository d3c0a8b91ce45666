#include "cli/confinement.h"

#include <pwd.h>
#include <unistd.h>

#include "base/log.h"
#include "helper/file_broker.h"
#include "helper/privileges.h"
#include "helper/server_sandbox.h"

/* Programs, maps and perf events are made at any time: for a runtime's first process, a capture, or
 * a CPU that comes online. IPC_LOCK is for the rings of such a CPU, and KILL ends helpers that have
 * become another user. */
#define COLLECTOR_CAPABILITIES                                                                     \
	(CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(SYS_ADMIN) | CAPABILITY(IPC_LOCK) |    \
	 CAPABILITY(SYSLOG) | CAPABILITY(SYS_PTRACE) | CAPABILITY(DAC_READ_SEARCH) |               \
	 CAPABILITY(CHECKPOINT_RESTORE) | CAPABILITY(KILL))

/* With these a helper leaves root, or becomes another process's user, and empties its bounding set.
 */
#define DROPPING_CAPABILITIES (CAPABILITY(SETUID) | CAPABILITY(SETGID) | CAPABILITY(SETPCAP))

#define HOW_TO_LEAVE_ROOT "grant dwell CAP_SETUID, CAP_SETGID and CAP_KILL to change that"

int confinement_limit_collector(const struct settings *settings, struct spawner *spawner)
{
	if (confinement_leaves_server_root())
		log_warning("the server stays root, with no capabilities; " HOW_TO_LEAVE_ROOT);

	uint64_t kept = COLLECTOR_CAPABILITIES;
	int r = spawner_keep_capabilities(spawner,
					  kept | DROPPING_CAPABILITIES | FILE_BROKER_CAPABILITIES);

	if (r < 0)
		return log_error(r, "cannot give up the helpers' capabilities: %m");
	/* At a stop the socket is removed, perhaps from another user's directory. */
	if (settings->listen.any.sa_family == AF_UNIX)
		kept |= CAPABILITY(DAC_OVERRIDE);
	r = privileges_keep(kept);
	return r < 0 ? log_error(r, "cannot give up capabilities: %m") : 0;
}

int confinement_start_broker(const struct settings *settings, struct spawner *spawner)
{
	file_grants grants = { 0 };

	for (int i = 0; i < PUSH_TARGETS; i++) {
		const struct push_address *address = &settings->push.addresses[i];

		file_grants_add(&grants, GRANT_FILE, address->auth_file);
		file_grants_add(&grants, GRANT_FILE, address->tenant_file);
		file_grants_add(&grants, GRANT_FILE, address->ca_file);
	}
	array_foreach(directory, &settings->source_dirs)
		file_grants_add(&grants, GRANT_SOURCE_TREE, *directory);
	file_grants_add(&grants, GRANT_DATA_DIR, settings->data_dir);

	int r = file_broker_start(spawner, &grants);

	array_free(&grants);
	return r;
}

bool confinement_leaves_server_root(void)
{
	return privileges_user_after_drop(SERVER_SANDBOX_ID) == 0;
}

static char *name_user(uid_t uid)
{
	const struct passwd *entry = getpwuid(uid);

	return entry ? xstrdup(entry->pw_name) : xasprintf("user %u", uid);
}

char *confinement_describe(void)
{
	auto_free char *collector = name_user(geteuid());
	auto_free char *server = name_user(privileges_user_after_drop(SERVER_SANDBOX_ID));
	return xasprintf(
		"started like this, the collector runs as %s, and the server as %s with no "
		"capabilities%s",
		collector, server, confinement_leaves_server_root() ? "; " HOW_TO_LEAVE_ROOT : "");
}
