#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <pty.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

static int enter_scratch(void **state)
{
	*state = g_dir_make_tmp("dwell-output-XXXXXX", NULL);
	return chdir(*state);
}

static int leave_scratch(void **state)
{
	auto_free char *path = *state;

	unlink("file");
	unlink("link");
	/* This fails if anything else has been left behind. */
	return chdir("/") ?: rmdir(path);
}

static int write_text(const char *path, const char *text)
{
	scoped(output) *output = NULL;

	return output_new(path, false, &output)
		       ?: output_write(output, &(struct buffer){ (char *)text, strlen(text), 0 });
}

static void assert_holds(const char *path, const char *text)
{
	auto_free char *contents = NULL;

	assert_true(g_file_get_contents(path, &contents, NULL, NULL));
	assert_string_equal(contents, text);
}

static void nothing_changes_until_it_is_written(void **state)
{
	scoped(output) *fresh = NULL;
	scoped(output) *old = NULL;

	(void)state;
	assert_int_equal(output_new("file", true, &fresh), 0);
	assert_int_equal(access("file", F_OK), -1);
	assert_int_equal(write_text("file", "old"), 0);
	assert_int_equal(output_new("file", true, &old), 0);
	assert_holds("file", "old");
}

static void what_cannot_be_written_is_found_at_once(void **state)
{
	auto_free char *long_name = g_strnfill(300, 'x');
	struct output *output = NULL;

	(void)state;
	assert_int_equal(output_new("absent/file", false, &output), -ENOENT);
	assert_int_equal(output_new(".", false, &output), -EISDIR);
	assert_int_equal(output_new(long_name, false, &output), -ENAMETOOLONG);
	assert_null(output);
}

static void a_failed_write_keeps_the_old_file(void **state)
{
	struct rlimit before;

	(void)state;
	assert_int_equal(write_text("file", "old"), 0);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, before.rlim_max });

	int r = write_text("file", "too much");

	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(r, -EFBIG);
	assert_holds("file", "old");
}

static void links_and_modes_stay(void **state)
{
	struct stat status;

	(void)state;
	assert_int_equal(write_text("file", "the first"), 0);
	assert_int_equal(chmod("file", 0600) | symlink("file", "link"), 0);
	assert_int_equal(write_text("link", "second"), 0);
	assert_holds("file", "second");
	assert_int_equal(stat("file", &status), 0);
	assert_int_equal(status.st_mode & ACCESSPERMS, 0600);

	assert_int_equal(unlink("link") | link("file", "link"), 0);
	assert_int_equal(write_text("link", "3rd"), 0);
	assert_holds("file", "3rd");
}

static void a_terminal_gets_no_binary_and_no_escape(void **state)
{
	static const char expected[] = "a?[2J\t?b\xef\xbf\xbd?\n";
	auto_close int master = -1;
	auto_close int slave = -1;
	struct termios raw = { 0 };
	struct output *refused = NULL;
	char seen[sizeof(expected)] = "";

	(void)state;
	cfmakeraw(&raw);
	assert_int_equal(openpty(&master, &slave, NULL, &raw, NULL), 0);
	assert_int_equal(output_new(ttyname(slave), true, &refused), -ENOTTY);
	assert_int_equal(write_text(ttyname(slave), "a\033[2J\t\xc2\x9b"
						    "b\x9b\a\r\n"),
			 0);
	assert_true(read(master, seen, sizeof(seen) - 1) > 0);
	assert_string_equal(seen, expected);
}

#define in_scratch(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_scratch(nothing_changes_until_it_is_written),
		in_scratch(what_cannot_be_written_is_found_at_once),
		in_scratch(a_failed_write_keeps_the_old_file),
		in_scratch(links_and_modes_stay),
		cmocka_unit_test(a_terminal_gets_no_binary_and_no_escape),
	};

	return cmocka_run_group_tests_name("output", tests, NULL, NULL);
}
