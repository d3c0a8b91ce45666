#include "server/http/routes/source.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "unit.h"

static char top[] = "/tmp/dwell-source-XXXXXX";
static const char *const directories[] = { "shop", "vendor/" };

/* Each file holds its own path. */
static void create(const char *path)
{
	auto_free char *parent = g_path_get_dirname(path);

	g_mkdir_with_parents(parent, 0700);
	assert_true(g_file_set_contents_full(path, path, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static int set_up(void **state)
{
	static const char *const files[] = { "shop/main.c",      "shop/src/main.c", "shop/.env",
					     "shop/.git/config", "shop/util.c",     "private/key",
					     "vendor/zip/util.c" };

	(void)state;
	if (!mkdtemp(top) || chdir(top) < 0)
		return -1;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		create(files[i]);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	return remove_tree(top);
}

static void expect_file(const char *wanted, const char *found, bool is_name_only)
{
	auto_source source = { 0 };

	assert_int_equal(source_read(directories, COUNT_OF(directories), wanted, &source), 0);
	assert_string_equal(source.text.data, found);
	assert_string_equal(source.path, found);
	assert_int_equal(source.is_name_only, is_name_only);
}

static int try_file(const char *wanted)
{
	auto_source source = { 0 };

	return source_read(directories, COUNT_OF(directories), wanted, &source);
}

static void the_longest_end_of_the_path_wins_in_any_directory(void **state)
{
	(void)state;
	expect_file("/build/shop-1.2/src/main.c", "shop/src/main.c", false);
	expect_file("./obj/../src/./main.c", "shop/src/main.c", false);
	expect_file("../../src/main.c", "shop/src/main.c", false);
	expect_file("/home/a/.cache/zip/util.c", "vendor/zip/util.c", false);
	expect_file("/build/shop/main.c", "shop/main.c", false);
	expect_file("main.c", "shop/main.c", false);
	assert_int_equal(try_file("/build/src/ain.c"), -ENOENT);
}

static void a_match_of_the_name_alone_is_marked(void **state)
{
	(void)state;
	expect_file("/usr/src/glibc/misc/util.c", "shop/util.c", true);
}

static void nothing_outside_and_nothing_hidden_is_read(void **state)
{
	auto_free char *key = xasprintf("%s/private/key", top);
	const char *const wanted[] = { key,
				       "../private/key",
				       "absolute.c",
				       "relative.c",
				       "up/private/key",
				       ".env",
				       "/build/.git/config",
				       "src/../.env",
				       "",
				       "/",
				       "..",
				       "src" };

	(void)state;
	assert_int_equal(symlink(key, "shop/absolute.c"), 0);
	assert_int_equal(symlink("../private/key", "shop/relative.c"), 0);
	assert_int_equal(symlink("..", "shop/up"), 0);
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		assert_int_equal(try_file(wanted[i]), -ENOENT);
}

static void only_regular_files_of_text_within_the_limit_are_read(void **state)
{
	(void)state;
	assert_int_equal(mkfifo("shop/fifo.c", 0600), 0);
	assert_int_equal(try_file("fifo.c"), -ENOENT);
	create("shop/large.c");
	assert_int_equal(truncate("shop/large.c", 100), 0);
	assert_int_equal(try_file("large.c"), -EILSEQ);
	assert_int_equal(truncate("shop/large.c", SOURCE_MAX_BYTES + 1), 0);
	assert_int_equal(try_file("large.c"), -EFBIG);
}

static GMutex file_system;

/* Takes the place of the C library's, and hangs while the lock is held. */
int fstatfs(int fildes, struct statfs *buf)
{
	g_mutex_lock(&file_system);
	g_mutex_unlock(&file_system);
	return (int)syscall(SYS_fstatfs, fildes, buf);
}

static void a_stuck_file_system_is_waited_for_once_and_used_again_later(void **state)
{
	const uint64_t for_ever_ns = 3600 * NS_PER_S;
	auto_source source = { 0 };
	int r;

	(void)state;
	g_mutex_lock(&file_system);
	assert_int_equal(source_read_within(NS_PER_MS, directories, 1, "/util.c", &source), -ETIME);
	assert_int_equal(source_read_within(for_ever_ns, directories, 1, "/util.c", &source),
			 -ETIME);
	g_mutex_unlock(&file_system);
	while ((r = source_read_within(for_ever_ns, directories, 1, "/main.c", &source)) == -ETIME)
		g_usleep(1000);
	assert_int_equal(r, 0);
	assert_string_equal(source.text.data, "shop/main.c");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stuck_file_system_is_waited_for_once_and_used_again_later),
		cmocka_unit_test(the_longest_end_of_the_path_wins_in_any_directory),
		cmocka_unit_test(a_match_of_the_name_alone_is_marked),
		cmocka_unit_test(nothing_outside_and_nothing_hidden_is_read),
		cmocka_unit_test(only_regular_files_of_text_within_the_limit_are_read),
	};

	return cmocka_run_group_tests_name("source", tests, set_up, tear_down);
}
