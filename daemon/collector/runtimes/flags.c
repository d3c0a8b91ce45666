#include "collector/runtimes/flags.h"

#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/runtimes/runtime.h"

static bool is_left_out(const struct runtime_flag *flag)
{
	const char *own = getenv(flag->variable) ?: "";

	if (flag->needs_writable_directory && access(".", W_OK) < 0)
		return true;
	return own[0] && (!flag->unless || strstr(own, flag->unless));
}

static void export_flag(const struct runtime_flag *flag)
{
	const char *own = getenv(flag->variable) ?: "";

	if (is_left_out(flag))
		return;

	auto_free char *value = xasprintf("%s%s%s", flag->words, own[0] ? " " : "", own);

	setenv(flag->variable, value, true);
}

void runtime_flags_export(void)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++)
		for (size_t i = 0; i < COUNT_OF((*runtime)->flags); i++)
			if ((*runtime)->flags[i].variable)
				export_flag(&(*runtime)->flags[i]);
}

static void remove_if_own(const char *prefix, pid_t pid, const char *suffix, uint64_t since_unix_ns)
{
	auto_free char *path = xasprintf("/tmp/%s-%d.%s", prefix, pid, suffix);
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	    clock_timespec_ns(status.st_mtim) >= since_unix_ns)
		unlink(path);
}

/* A process that lives on, such as a build's daemon, keeps its map for the next profiler. */
static void remove_maps(const struct profile *recorded, const char *writer)
{
	uint64_t since_unix_ns = profile_get_range(recorded)->start_unix_ns;

	for (uint32_t id = 1; id <= profile_count(recorded, PROFILE_LABEL_SETS); id++) {
		const struct label_set *labels = profile_get_labels(recorded, id);
		const char *exe = profile_get_string(recorded, labels->values[LABEL_EXE]);
		pid_t pid = (pid_t)labels->values[LABEL_PID] - 1;

		if (pid <= 0 || fnmatch(writer, basename(exe), 0) != 0 || kill(pid, 0) == 0 ||
		    errno != ESRCH)
			continue;
		remove_if_own("perf", pid, "map", since_unix_ns);
		remove_if_own("perfinfo", pid, "map", since_unix_ns);
		remove_if_own("jit", pid, "dump", since_unix_ns);
	}
}

void runtime_flags_clean_up(const struct profile *recorded)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++) {
		const struct runtime_flag *flags = (*runtime)->flags;

		for (size_t i = 0; i < COUNT_OF((*runtime)->flags); i++)
			if (flags[i].map_writer && !is_left_out(&flags[i]))
				remove_maps(recorded, flags[i].map_writer);
		if ((*runtime)->clean_up)
			(*runtime)->clean_up(recorded);
	}
}
