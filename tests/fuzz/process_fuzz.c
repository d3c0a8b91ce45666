/* What the reader learns of a process. An input is its /proc/PID/maps, its cgroup's path, the name
 * of a log of Kubernetes, and a container runtime's JSON. */
#include <glib.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/helper.h"
#include "fuzz.h"
#include "process/reader_helper.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "01234567-89ab-cdef-0123-456789abcdef"
#define ROOT "machine"

enum {
	/* More would not fit into the socket, whose other end is this thread too. */
	MAX_MAPS_BYTES = 8192
};

static struct cursor maps;

void fuzz_seed(void)
{
	static const char *const owners[][3] = {
		{ "/system.slice/docker-" ID ".scope", "", "{\"Name\":\"/web\"}" },
		{ "/user.slice/user@1.service/_a.slice/libpod-" ID ".scope", "",
		  "[{\"id\":\"" ID "\",\"names\":[\"db\"]}]" },
		{ "/kubepods/burstable/pod" UID "/" ID, "pod_space_app-" ID ".log", "" },
		{ "/kubepods.slice/kubepods-pod" UID ".slice:cri-containerd:" ID, "space_pod_" UID,
		  "" },
	};
	static const char text[] = "1000-2000 r-xp 00001000 fe:01 77     /usr/bin/a b (deleted)\n"
				   "2000-3000 rw-p 00000000 00:00 0      [heap]\n"
				   "ffff0000-ffff1000 --xp 00000000 00:00 0 \n";

	for (size_t i = 0; i < COUNT_OF(owners); i++) {
		auto_buffer seed = { 0 };

		fuzz_put_part(&seed, text, strlen(text));
		for (size_t part = 0; part < COUNT_OF(*owners); part++)
			fuzz_put_part(&seed, owners[i][part], strlen(owners[i][part]));
		fuzz_add_seed(&seed);
	}
}

FILE *__wrap_fdopen(int fd, const char *mode)
{
	close(fd);
	return fmemopen((void *)maps.at, maps.left, mode);
}

int __wrap_helper_new(struct spawner *spawner, const char *name, helper_main_fn *run,
		      struct helper **out)
{
	(void)spawner, (void)name, (void)run;
	*out = NULL;
	return 0;
}

/* The helper runs in this process. */
int __wrap_helper_call(struct helper *helper, const void *request, size_t size, const int *fds,
		       size_t fd_count, const struct helper_limits *limits, struct message *reply)
{
	int ends[2];

	(void)helper;
	require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	require(message_send(ends[0], request, size, fds, fd_count, NULL) == 0);
	require(shutdown(ends[0], SHUT_WR) == 0 && reader_helper_main(ends[1]) == EXIT_SUCCESS);
	require(message_receive(ends[0], reply, limits->reply_bytes, 0, NULL) == 0);
	return close(ends[0]) | close(ends[1]);
}

static struct scan scan_text(struct cursor text)
{
	struct reader *reader = reader_new(NULL);
	struct scan scan = { 0 };

	maps = text;
	if (text.left && text.left <= MAX_MAPS_BYTES)
		reader_scan(reader, getpid(), &scan);
	reader_free(reader);
	return scan;
}

/* Whatever was read is read the same once it is printed as the kernel would. */
static void check_maps(struct cursor text)
{
	struct scan scan = scan_text(text);

	array_foreach(mapping, &scan.mappings) {
		auto_buffer line = { 0 };

		buffer_printf(&line,
			      "%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " %02x:%02x %" PRIu64
			      "   <%s>\n",
			      mapping->start, mapping->end, mapping->offset, major(mapping->device),
			      minor(mapping->device), mapping->inode, mapping->path);

		struct scan again = scan_text(fuzz_bytes(&line));

		require(!strchr(mapping->path, '\n'));
		require(again.mappings.count == (line.size <= MAX_MAPS_BYTES));
		array_foreach(copy, &again.mappings) {
			require(memcmp(copy, mapping, offsetof(struct map_report, path)) == 0);
			require(strlen(copy->path) == strlen(mapping->path) + 2);
		}
		scan_clear(&again);
	}
	scan_clear(&scan);
}

static void check_owner(const char *cgroup, const char *log_name, struct cursor json)
{
	static const char *const directories[] = {
		ROOT "/var/log/containers", ROOT "/var/log/pods",
		ROOT "/var/lib/docker/containers/" ID,
		ROOT "/var/lib/containers/storage/overlay-containers"
	};
	const char *const names[] = { log_name, log_name, "config.v2.json", "containers.json" };
	const char *target = fuzz_path(json);
	char *paths[COUNT_OF(names)];
	struct owner owner;

	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		paths[i] = xasprintf("%s/%s", directories[i], names[i]);
		if (symlink(target, paths[i]) < 0)
			require(g_mkdir_with_parents(directories[i], 0700) == 0);
	}
	owner_from_cgroup(cgroup, &owner);
	/* The ID becomes part of a path. */
	require(!owner.container_id ||
		(strspn(owner.container_id, ID) == strlen(ID) && !owner.container_id[strlen(ID)]));
	require(!owner.unit || (strstr(cgroup, owner.unit) && !strchr(owner.unit, '/')));
	owner_read_names(ROOT, &owner);
	require(!owner.container_name || (*owner.container_name && owner.container_id));
	require(!owner.k8s_pod || strstr(log_name, owner.k8s_pod));
	owner_clear(&owner);
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		unlink(paths[i]);
		free(paths[i]);
	}
}

void fuzz_run(struct cursor input)
{
	check_maps(fuzz_take_part(&input));

	auto_free char *cgroup = fuzz_text(fuzz_take_part(&input));
	auto_free char *log_name = g_strdelimit(fuzz_text(fuzz_take_part(&input)), "/", '-');

	check_owner(cgroup, log_name, fuzz_take_part(&input));
}
