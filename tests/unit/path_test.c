#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/path.h"
#include "object_fixture.h"

static int make_root(void)
{
	fixture_shell("rm -rf root && mkdir root && printf outer >file && printf inner >root/file");
	return open("root", O_PATH | O_CLOEXEC);
}

static void links_and_parents_stay_inside_the_root(void **state)
{
	static const char *const paths[] = { "file", "/file", "../file", "absolute", "upward" };
	auto_close int root = make_root();

	(void)state;
	fixture_shell("ln -s /file root/absolute && ln -s ../file root/upward && "
		      "ln -s \"$PWD/file\" root/outside");
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		auto_close int fd = path_open_in_root(root, paths[i]);
		char text[8] = "";

		assert_int_equal(read(fd, text, sizeof(text) - 1), 5);
		assert_string_equal(text, "inner");
	}
	assert_int_equal(path_open_in_root(root, "outside"), -ENOENT);
}

static void only_an_ordinary_file_is_opened_for_reading(void **state)
{
	static const char *const paths[] = { "fifo", "directory", "empty" };
	auto_close int root = make_root();

	(void)state;
	fixture_shell("cd root && mkfifo fifo && mkdir directory && touch empty");
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		auto_close int found = path_find_in_root(root, paths[i]);

		assert_true(found >= 0);
		assert_int_equal(path_open_in_root(root, paths[i]), -ENOEXEC);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(links_and_parents_stay_inside_the_root),
		cmocka_unit_test(only_an_ordinary_file_is_opened_for_reading),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
