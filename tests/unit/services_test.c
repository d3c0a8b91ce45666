/* The names under which services are pushed. */
#include "server/push/services.h"

#include <glib.h>

#include "collector/reader/owner.h"
#include "sample_profiles.h"
#include "server/push/service_name.h"

/* Replaces each %N with N random hex digits, and #N with N decimal ones. */
static char *fill_in_ids(const char *pattern)
{
	GString *text = g_string_new("");

	while (*pattern) {
		char kind = *pattern++, *rest;

		if (kind != '%' && kind != '#') {
			g_string_append_c(text, kind);
			continue;
		}
		/* Eight hex digits without a decimal one could be a word, so the first is decimal.
		 */
		for (long i = 0, count = strtol(pattern, &rest, 10); i < count; i++)
			g_string_append_c(
				text, "0123456789abcdef"[random_below(kind == '%' && i ? 16 : 10)]);
		pattern = rest;
	}
	return g_string_free(text, false);
}

static void assert_lasting_name(const char *name, const char *comm, const char *expected)
{
	auto_free char *lasting = service_name_make_lasting(name, comm);

	assert_string_equal(lasting, expected);
}

#define POD_SLICE "/kubepods.slice/kubepods-pod%8_%4_%4_%4_%12.slice/"
#define POD "/kubepods/burstable/pod%8-%4-%4-%4-%12/"
#define USER "/user.slice/user-1000.slice/user@1000.service/user.slice/"

static void a_container_without_a_name_goes_by_its_comm_under_every_runtime_and_driver(void **state)
{
	static const char *const cases[][2] = {
		{ POD_SLICE "cri-containerd-%64.scope", "pause" },
		{ POD "%64", "pause" },
		{ POD_SLICE "crio-%64.scope/container", "pod" },
		{ POD "crio-%64", "pod" },
		{ POD_SLICE "crio-conmon-%64.scope", "conmon" },
		{ POD "crio-conmon-%64", "conmon" },
		{ POD_SLICE "docker-%64.scope", "pause" },
		{ "/docker/%64", "nginx" },
		{ "/system.slice/docker-x%24.scope", "cc1" },
		{ "/system.slice/nerdctl-%64.scope", "nginx" },
		{ "/machine.slice/libpod-conmon-%64.scope", "conmon" },
		{ "/libpod_parent/conmon", "conmon" },
		{ USER "libpod-%64.scope/container", "nginx" },
		{ "/system.slice/%64.service", "podman" },
		{ "/system.slice/%64-startup-%15.service", "podman" },
	};

	(void)state;
	for (size_t i = 0; i < 20 * COUNT_OF(cases); i++) {
		const char *comm = cases[i % COUNT_OF(cases)][1];
		g_autofree char *path = fill_in_ids(cases[i % COUNT_OF(cases)][0]);
		struct owner owner;

		owner_from_cgroup(path, &owner);
		assert_lasting_name(owner.unit ?: comm, comm, comm);
		owner_clear(&owner);
	}
}

static void ids_leave_the_names_of_units_and_containers(void **state)
{
	static const char *const cases[][2] = {
		{ "cri-containerd-%64.scope", "cri-containerd.scope" },
		{ "session-#3.scope", "session.scope" },
		{ "run-r%32.service", "run.service" },
		{ "sshd@#2-10.0.0.1:22-10.0.0.2:#5.service", "sshd@.service" },
		{ "systemd-coredump@#1-#5-0.service", "systemd-coredump@.service" },
		{ "dbus-:1.#2-org.fedoraproject.SetroubleshootPrivileged@#1.service",
		  "dbus-org.fedoraproject.SetroubleshootPrivileged@.service" },
		{ "app-org.kde.konsole@%32.service", "app-org.kde.konsole@.service" },
		{ "podman-#4.scope", "podman.scope" },
		{ "podman-pause-%8.scope", "podman-pause.scope" },
		{ "crun-buildah-buildah#9.scope", "crun-buildah-buildah.scope" },
		{ "machine-qemu\\x2d#2\\x2ddb.scope", "machine-qemu\\x2ddb.scope" },
		{ "%8-%4-%4-%4-%12.web.scope", "web.scope" },
		{ "var-lib-kubelet-pods-%8\\x2d%4\\x2d%4\\x2d%4\\x2d%12-volumes.mount",
		  "var-lib-kubelet-pods-volumes.mount" },
		{ "backup-#10.service", "backup.service" },
		{ "%12-infra", "infra" },
		{ "%12_shop-web-1", "shop-web-1" },
		{ "shop-web-run-%12", "shop-web-run" },
		{ "shop-web-%40", "shop-web" },
		{ "shop_web.#1.z%24", "shop_web" },
		{ "ecs-shop-#2-web-%20", "ecs-shop-web" },
		{ "web-%8-%4-%4-%4-%12", "web" },
		{ "%32", "" },
	};

	(void)state;
	for (size_t i = 0; i < 20 * COUNT_OF(cases); i++) {
		g_autofree char *name = fill_in_ids(cases[i % COUNT_OF(cases)][0]);

		assert_lasting_name(name, "", cases[i % COUNT_OF(cases)][1]);
	}
}

static void names_that_people_chose_stay(void **state)
{
	static const char *const names[] = {
		"postgresql@15-main.service",
		"postgresql@16-5432.service",
		"ceph-osd@12.service",
		"mongod@27017.service",
		"redis_6379.service",
		"php8.2-fpm.service",
		"user@1000.service",
		"init.scope",
		"machine-web1.scope",
		"machine-web\\x2d01.scope",
		"shop-web-1",
		"ed25519-signer",
		"facade",
		"deadbeef",
		"s3",
		"caf\u00e9-1",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert_lasting_name(names[i], "worker", names[i]);
}

static void services_are_few_and_keep_their_weight(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	for (size_t i = 0; i < 2 * (size_t)SERVICES_MAX; i++) {
		auto_free char *job = xasprintf("service_name=job%zu", i);
		g_autofree char *pause = fill_in_ids("service_name=crio-%64.scope comm=pause");

		sample_add(profile, "main", job, 1);
		sample_add(profile, "main", pause, 1);
	}
	sample_add(profile, "ret_from_fork kthread", "service_name=kswapd0 comm=kswapd0", 50);
	sample_add(profile, PROFILE_LOST, "service_name=kworker/0:1 comm=kworker/0:1", 20);

	scoped(profile) *settled = services_settle(profile, LABEL_BIT(LABEL_COMM));

	assert_int_equal(sample_weight(settled, LABEL_SERVICE_NAME, "pause"), 2 * SERVICES_MAX);
	assert_int_equal(sample_weight(settled, LABEL_SERVICE_NAME, SERVICES_KERNEL), 70);
	assert_int_equal(profile_count(settled, PROFILE_LABEL_SETS), SERVICES_MAX);
	assert_int_equal(sample_weight(settled, 0, NULL), sample_weight(profile, 0, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_container_without_a_name_goes_by_its_comm_under_every_runtime_and_driver),
		cmocka_unit_test(ids_leave_the_names_of_units_and_containers),
		cmocka_unit_test(names_that_people_chose_stay),
		cmocka_unit_test(services_are_few_and_keep_their_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
