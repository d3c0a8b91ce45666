/* What the reader learns of a process. An input is a line of its /proc/PID/maps, its cgroup's path,
 * the name of a log of Kubernetes, and a container runtime's JSON. */
#include <glib.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/proc_maps.h"
#include "collector/reader/reader_helper.h"
#include "fuzz.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "01234567-89ab-cdef-0123-456789abcdef"
#define ROOT "machine"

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
	static const char text[] = "1000-2000 r-xp 00001000 fe:01 77     /usr/bin/a b (deleted)\n";

	for (size_t i = 0; i < COUNT_OF(owners); i++) {
		auto_buffer seed = { 0 };

		fuzz_put_part(&seed, text, strlen(text));
		for (size_t part = 0; part < COUNT_OF(*owners); part++)
			fuzz_put_part(&seed, owners[i][part], strlen(owners[i][part]));
		fuzz_add_seed(&seed);
	}
}

/* Whatever was read is read the same once it is printed as the kernel would. */
static void check_mapping(struct cursor text)
{
	auto_free char *line = fuzz_text(text);
	struct proc_mapping mapping, again;

	if (!proc_maps_parse(line, &mapping))
		return;

	auto_free char *printed = xasprintf(
		"%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " %02x:%02x %" PRIu64 "   %s\n",
		mapping.start, mapping.end, mapping.offset, major(mapping.device),
		minor(mapping.device), mapping.inode, mapping.path);

	require(proc_maps_parse(printed, &again) && strcmp(again.path, mapping.path) == 0);
	require(memcmp(&again, &mapping, offsetof(struct proc_mapping, is_executable)) == 0);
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
	check_mapping(fuzz_take_part(&input));

	auto_free char *cgroup = fuzz_text(fuzz_take_part(&input));
	auto_free char *log_name = g_strdelimit(fuzz_text(fuzz_take_part(&input)), "/", '-');

	check_owner(cgroup, log_name, fuzz_take_part(&input));
}
