#include "collector/reader/owner.h"

#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde0"
#define UID "11111111-2222-3333-4444-555555555555"
#define STATIC_UID "11111111222233334444555555555555"
#define POD_SLICE "kubepods-burstable-pod11111111_2222_3333_4444_555555555555.slice"
#define POD "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE
#define USER "/user.slice/user-1000.slice/user@1000.service"
#define DOCKER_CONFIG "var/lib/docker/containers/" ID "/config.v2.json"
#define PODMAN_LIST "var/lib/containers/storage/overlay-containers/containers.json"

static char *root;

static int set_up(void **state)
{
	(void)state;
	root = g_dir_make_tmp("dwell-owner-XXXXXX", NULL);
	return !root;
}

static int tear_down(void **state)
{
	auto_free char *path = root;

	(void)state;
	return remove_tree(path);
}

/* Without @contents it makes a FIFO. */
static void put_file(const char *name, const char *contents)
{
	auto_free char *path = xasprintf("%s/%s", root, name);
	auto_free char *dir = g_path_get_dirname(path);

	assert_int_equal(g_mkdir_with_parents(dir, 0700), 0);
	assert_true(contents ? g_file_set_contents_full(path, contents, -1, 0, 0600, NULL)
			     : !mkfifo(path, 0600));
}

/* @expected is "NAMESPACE/POD/CONTAINER". */
static void assert_names(const char *cgroup, const char *expected)
{
	struct owner owner;

	owner_from_cgroup(cgroup, &owner);
	owner_read_names(root, &owner);

	auto_free char *names = xasprintf("%s/%s/%s", owner.k8s_namespace ?: "",
					  owner.k8s_pod ?: "", owner.container_name ?: "");

	owner_clear(&owner);
	assert_string_equal(names, expected);
}

static void a_cgroup_tells_its_unit_container_and_pod(void **state)
{
	static const char *const cases[][4] = {
		{ "/", "", "", "" },
		{ "/system.slice", "", "", "" },
		{ "/init.scope", "init.scope", "", "" },
		{ "/system.slice/system-getty.slice/getty@tty1.service", "getty@tty1.service", "",
		  "" },
		{ "/system.slice/a.service/worker/b.scope", "a.service", "", "" },
		{ "/system.slice/_cpu.service", "cpu.service", "", "" },
		{ "/plain/a.service", "", "", "" },
		{ "/user.slice/user-1000.slice/session-3.scope", "session-3.scope", "", "" },
		{ USER, "user@1000.service", "", "" },
		{ USER "/app.slice/sync.service/child", "sync.service", "", "" },
		{ "/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID, "" },
		{ "/../../docker/" ID "/init", "", ID, "" },
		{ "/docker/" OTHER_ID "/docker/" ID, "", ID, "" },
		{ "/docker/f" ID, "", "", "" },
		{ "/libpod_parent/libpod-" ID, "", ID, "" },
		{ USER "/user.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID, "" },
		{ "/system.slice/web.service/libpod-payload-" ID, "web.service", ID, "" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "",
		  "" },
		{ POD "/cri-containerd-" ID ".scope", "cri-containerd-" ID ".scope", ID, UID },
		{ "/../.." POD "/crio-" ID ".scope/container", "crio-" ID ".scope", ID, UID },
		{ "/kubepods/besteffort/pod" UID "/crio-conmon-" ID, "", "", UID },
		{ "/kubepods/burstable/pod" UID "/" ID, "", ID, UID },
		{ "/kubepods/pod" STATIC_UID "/crio-" ID, "", ID, STATIC_UID },
		{ "/system.slice/c.service/" POD_SLICE ":cri-containerd:" ID, "c.service", ID,
		  UID },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct owner owner;

		owner_from_cgroup(cases[i][0], &owner);
		assert_string_equal(owner.unit ?: "", cases[i][1]);
		assert_string_equal(owner.container_id ?: "", cases[i][2]);
		assert_string_equal(owner.k8s_pod_uid ?: "", cases[i][3]);
		owner_clear(&owner);
	}
}

static void kubernetes_names_come_from_the_names_of_logs(void **state)
{
	(void)state;
	put_file("var/log/containers/db-0_prod_postgres-" OTHER_ID ".log", "");
	put_file("var/log/containers/short_prod_x-0123456789abcdef.log", "");
	assert_names(POD "/crio-" ID ".scope", "//");
	put_file("var/log/pods/shop_web-1_" UID "/side-car/0.log", "");
	assert_names(POD "/crio-" ID ".scope", "shop/web-1/");
	put_file("var/log/containers/web-1_shop_side-car-" ID ".log", "");
	assert_names(POD "/crio-" ID ".scope", "shop/web-1/side-car");
}

static void a_log_name_that_was_cut_matches_by_the_start_of_the_id(void **state)
{
	auto_free char *name = xasprintf("var/log/containers/%0226d_n_c-%.20s.log", 0, ID);
	auto_free char *expected = xasprintf("n/%0226d/c", 0);

	(void)state;
	put_file(name, "");
	assert_names("/kubepods/pod" UID "/" ID, expected);
}

static void docker_and_podman_names_come_from_their_json(void **state)
{
	(void)state;
	put_file(PODMAN_LIST, "[7, {\"id\": \"" OTHER_ID "\", \"names\": [\"other\"]},"
			      "{\"id\": \"" ID "\", \"names\": [\"cache\"]}]");
	assert_names("/libpod_parent/libpod-" ID, "//cache");
	put_file(DOCKER_CONFIG, "{\"Config\": {\"Name\": \"no\"}, \"Name\": \"/web\"}");
	assert_names("/docker/" ID, "//web");
}

static void broken_files_and_fifos_give_no_name(void **state)
{
	(void)state;
	put_file(PODMAN_LIST, NULL);
	put_file(DOCKER_CONFIG, "{\"Name\": \"/we");
	assert_names("/docker/" ID, "//");
	put_file(PODMAN_LIST, "{\"id\": \"" ID "\"}");
	put_file(DOCKER_CONFIG, "{\"Name\": 5}");
	assert_names("/docker/" ID, "//");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_cgroup_tells_its_unit_container_and_pod, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(kubernetes_names_come_from_the_names_of_logs,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_log_name_that_was_cut_matches_by_the_start_of_the_id, set_up, tear_down),
		cmocka_unit_test_setup_teardown(docker_and_podman_names_come_from_their_json,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(broken_files_and_fifos_give_no_name, set_up,
						tear_down),
	};

	return cmocka_run_group_tests_name("owner", tests, NULL, NULL);
}
