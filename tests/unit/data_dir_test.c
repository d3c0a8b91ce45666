#include "cli/data_dir.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "unit.h"

static void the_directory_is_created_private_and_refused_once_others_can_write(void **state)
{
	char parent[] = "/tmp/dwell-data-XXXXXX";
	auto_free char *path = xasprintf("%s/data", mkdtemp(parent));
	struct stat status;

	(void)state;
	assert_int_equal(data_dir_prepare(path), 0);
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0700);
	chmod(path, 0755);
	assert_int_equal(data_dir_prepare(path), 0);
	chmod(path, 0777);
	assert_int_equal(data_dir_prepare(path), -EPERM);
	rmdir(path);
	rmdir(parent);
}

static void a_file_is_no_data_directory(void **state)
{
	char path[] = "/tmp/dwell-data-XXXXXX";

	(void)state;
	close(mkstemp(path));
	chmod(path, 0700);

	int r = data_dir_prepare(path);

	unlink(path);
	assert_int_equal(r, -ENOTDIR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			the_directory_is_created_private_and_refused_once_others_can_write),
		cmocka_unit_test(a_file_is_no_data_directory),
	};

	return cmocka_run_group_tests_name("data_dir", tests, NULL, NULL);
}
