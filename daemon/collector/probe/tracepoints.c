#include "collector/probe/tracepoints.h"

#include <errno.h>
#include <glib.h>
#include <mntent.h>
#include <sys/mount.h>

#include "base/alloc.h"
#include "base/text.h"
#include "collector/probe/refusal.h"

enum {
	MAX_LIST_BYTES = 16 << 20
};

/* Returns NULL if there is none. debugfs mounts tracefs within itself when that is first used. */
static char *find_directory(const char *mounts_path)
{
	FILE *mounts = setmntent(mounts_path, "re");
	char strings[2 * PATH_MAX], *best = NULL;
	struct mntent mount;
	int best_rank = 0;

	while (mounts && getmntent_r(mounts, &mount, strings, sizeof(strings))) {
		bool is_tracefs = strcmp(mount.mnt_type, "tracefs") == 0;
		int rank = is_tracefs ? 2 + (strcmp(mount.mnt_dir, "/sys/kernel/tracing") == 0)
				      : strcmp(mount.mnt_type, "debugfs") == 0;

		if (rank <= best_rank)
			continue;
		free(best);
		best = xasprintf("%s%s", mount.mnt_dir, is_tracefs ? "" : "/tracing");
		best_rank = rank;
	}
	if (mounts)
		endmntent(mounts);
	return best;
}

/* Many containers and small systems mount none. This mount is in nobody's tree, and goes with its
 * descriptor. */
static char *mount_privately(struct tracepoints *tracepoints)
{
	auto_close int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return NULL;
	tracepoints->mount_fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	tracepoints->has_mount = tracepoints->mount_fd >= 0;
	return tracepoints->has_mount ? xasprintf("/proc/self/fd/%d", tracepoints->mount_fd) : NULL;
}

static int read_file(const struct tracepoints *tracepoints, const char *name, struct buffer *text,
		     struct buffer *problem)
{
	auto_free char *path = xasprintf("%s/%s", tracepoints->directory, name);
	int r = buffer_read_file(text, path, MAX_LIST_BYTES);

	buffer_extend(text, 0);
	if (r == 0 || !problem)
		return r;
	return refusal_add(problem, r == -EINVAL ? -EIO : r, "Cannot read %s: %s%s.", path,
			   strerror(-r),
			   r == -EACCES ? "; tracepoints need root or CAP_DAC_READ_SEARCH" : "");
}

static char *as_path(const char *name)
{
	return g_strdelimit(xstrdup(name), ":", '/');
}

/* The kprobes and uprobes that other tools have defined take another kind of program. Each has a
 * line such as "p:CATEGORY/NAME ...". */
static bool is_dynamic(const struct buffer *dynamic_events, const char *name)
{
	auto_free char *path = as_path(name);
	auto_free char *word = xasprintf(":%s ", path);

	return strstr(dynamic_events->data, word);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int tracepoints_read(struct tracepoints *tracepoints, const char *mounts, struct buffer *problem)
{
	auto_buffer events = { 0 };
	auto_buffer dynamic_events = { 0 };

	tracepoints->directory = find_directory(mounts) ?: mount_privately(tracepoints);
	if (!tracepoints->directory)
		return refusal_add(
			problem, -ENOENT,
			"Tracepoints need tracefs, which is not mounted; as root, run: mount -t tracefs tracefs /sys/kernel/tracing");

	int r = read_file(tracepoints, "available_events", &events, problem);

	if (r < 0)
		return r;
	read_file(tracepoints, "dynamic_events", &dynamic_events, NULL);
	for (char *rest = events.data, *name; (name = strsep(&rest, "\n"));)
		if (strchr(name, ':') && !g_str_has_prefix(name, "ftrace:") &&
		    !is_dynamic(&dynamic_events, name))
			array_push(&tracepoints->names, xstrdup(name));
	array_sort(&tracepoints->names, compare_names);
	return 0;
}

static int refuse_unknown(const struct tracepoints *tracepoints, const char *name,
			  struct buffer *problem)
{
	auto_nearest nearest = { .wanted = name };

	if (g_str_has_prefix(name, "ftrace:"))
		return refusal_add(
			problem, -EINVAL,
			"\"%.200s\" is a record of ftrace's own, not a tracepoint; `dwell events` lists those.",
			name);
	nearest_offer(&nearest, PAGE_FAULTS_EVENT);
	array_foreach(known, &tracepoints->names)
		nearest_offer(&nearest, *known);
	refusal_add(problem, 0, "There is no event \"%.200s\"", name);
	refusal_add_nearest(problem, &nearest);
	return refusal_add(problem, -EINVAL, ", and `dwell events` lists them all.");
}

int tracepoints_find(const struct tracepoints *tracepoints, const char *name, uint64_t *id,
		     struct buffer *problem)
{
	/* Only a name that the kernel has listed becomes a path. */
	if (!tracepoints->names.count ||
	    !bsearch(&name, tracepoints->names.items, tracepoints->names.count, sizeof(char *),
		     compare_names))
		return refuse_unknown(tracepoints, name, problem);

	auto_free char *directory = as_path(name);
	auto_free char *file = xasprintf("events/%s/id", directory);
	auto_buffer text = { 0 };
	int r = read_file(tracepoints, file, &text, problem);

	if (r == 0 && text_parse_number(g_strstrip(text.data), 1, UINT32_MAX, id) < 0)
		return refusal_add(problem, -EIO, "The kernel gives %s no ID.", name);
	return r;
}

void tracepoints_clear(struct tracepoints *tracepoints)
{
	array_foreach(name, &tracepoints->names)
		free(*name);
	array_free(&tracepoints->names);
	free(tracepoints->directory);
	if (tracepoints->has_mount)
		fd_close(&tracepoints->mount_fd);
	*tracepoints = (struct tracepoints){ 0 };
}
