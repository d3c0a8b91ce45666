#include "collector/kernel/kernel_version.h"

#include "base/alloc.h"
#include "unit.h"

static void the_upstream_version_decides_whether_a_kernel_is_refused(void **state)
{
	static const struct {
		const char *release, *version, *signature;
		unsigned patch;
		bool is_supported, can_lock_up;
	} kernels[] = {
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "", 27,
		  true, true },
		{ "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", "", 37,
		  true, false },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16\n", 16,
		  true, true },
		{ "6.8.0-45-generic", "#45-Ubuntu SMP", "Ubuntu 6.8.0-45.45-generic 6.8.12\n", 12,
		  true, false },
		{ "6.1.36", "#1 SMP Debian custom", "", 36, true, false },
		{ "6.1.35+", "#1 SMP", "", 35, true, true },
		{ "6.3.9-arch1-1", "#1 SMP", "", 9, true, true },
		{ "6.3.10-arch1-1", "#1 SMP", "", 10, true, false },
		{ "7.0-rc1", "#1 SMP", "", 0, true, false },
		{ "6.0.19", "#1 SMP", "", 19, false, false },
		{ "5.15.0-122-generic", "#132-Ubuntu SMP",
		  "Ubuntu 5.15.0-122.132-generic 5.15.163\n", 163, false, false },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		struct kernel_version version = kernel_version_parse(
			kernels[i].release, kernels[i].version, kernels[i].signature);

		assert_int_equal(version.patch, kernels[i].patch);
		assert_int_equal(kernel_version_is_supported(version), kernels[i].is_supported);
		assert_int_equal(kernel_version_can_lock_up(version), kernels[i].can_lock_up);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_upstream_version_decides_whether_a_kernel_is_refused),
	};

	return cmocka_run_group_tests_name("kernel_version", tests, NULL, NULL);
}
