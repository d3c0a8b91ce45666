#include <stdlib.h>
#include <string.h>

#include "object_fixture.h"

/* A shell command that makes the directory of @file's build ID under root, and sets $place. */
#define PLACE_BY_ID(file)                                                                          \
	"id=$(readelf -n " file " 2>/dev/null | awk '/Build ID/ { print $3 }') && "                \
	"place=root/usr/lib/debug/.build-id/$(echo $id | sed 's|..|&/|').debug && "                \
	"mkdir -p $(dirname $place) && "

/* Leaves the program "whole", its debug file "app.debug", and the stripped "root/bin/app". */
static void build(const char *flags)
{
	fixture_shell(
		"rm -rf root && mkdir -p root/bin && gcc -O2 -g %s -o whole $SAMPLES/plain.c && "
		"objcopy --only-keep-debug --compress-debug-sections whole app.debug && "
		"objcopy --strip-all --add-gnu-debuglink=app.debug whole root/bin/app",
		flags);
}

static const char *describe(void)
{
	scoped(fixture_file) *file = fixture_open_in("root", "/bin/app");

	return fixture_describe(file, fixture_offset_of("whole", "in_inner"));
}

static void debug_file_is_found_by_build_id_in_the_process_root(void **state)
{
	(void)state;
	build("");
	assert_string_equal(describe(), "");
	fixture_shell(PLACE_BY_ID("whole") "cp app.debug $place");
	assert_string_equal(describe(), FIXTURE_INLINED);
}

static void hosts_debug_file_serves_a_container(void **state)
{
	auto_free char *libc = xstrdup(fixture_shell("printf $(gcc -print-file-name=libc.so.6)"));

	fixture_shell("rm -rf root && mkdir root && cp %s root/libc.so", libc);

	scoped(fixture_file) *file = fixture_open_in("root", "/libc.so");

	(void)state;
	assert_non_null(strstr(fixture_describe(file, fixture_offset_of(libc, "malloc")),
			       "malloc malloc.c:"));
}

static void debug_link_is_followed_to_each_usual_directory(void **state)
{
	static const char *const directories[] = { "bin", "bin/.debug", "usr/lib/debug/bin" };

	(void)state;
	build("-Wl,--build-id=none");
	for (size_t i = 0; i < COUNT_OF(directories); i++) {
		fixture_shell("mkdir -p root/%1$s && cp app.debug root/%1$s", directories[i]);
		assert_string_equal(describe(), FIXTURE_INLINED);
		fixture_shell("rm root/%s/app.debug", directories[i]);
	}
}

static void debug_file_with_another_checksum_is_ignored(void **state)
{
	(void)state;
	build("-Wl,--build-id=none");
	fixture_shell("(cat app.debug; echo) >root/bin/app.debug");
	assert_string_equal(describe(), "");
}

static void debug_file_of_another_build_is_ignored(void **state)
{
	(void)state;
	build("-Wl,--build-id=0x11223344");
	fixture_shell("mv app.debug other.debug");
	build("");
	fixture_shell(PLACE_BY_ID("whole") "cp other.debug $place");
	assert_string_equal(describe(), "");
}

static void link_cannot_lead_out_of_the_process_root(void **state)
{
	(void)state;
	build("");
	fixture_shell("ln -s $PWD/app.debug root/bin/app.debug && mkdir root/bin/.debug && "
		      "ln -s ../../../app.debug root/bin/.debug/app.debug");
	assert_string_equal(describe(), "");
	fixture_shell("cp app.debug root");
	assert_string_equal(describe(), FIXTURE_INLINED);
}

static void fifo_in_place_of_a_debug_file_is_passed_over(void **state)
{
	(void)state;
	build("");
	fixture_shell(PLACE_BY_ID("whole") "mkfifo $place && cp app.debug root/bin");
	assert_string_equal(describe(), FIXTURE_INLINED);
}

/* Leaves dwz's supplement in "common", which root/bin/app.debug calls @link. */
static void build_with_dwz(const char *link)
{
	build("");
	fixture_shell("objcopy --only-keep-debug whole one && cp one two && "
		      "dwz -m common -M %s one two && mv one root/bin/app.debug",
		      link);
}

static void dwz_supplement_is_found_by_path_or_build_id(void **state)
{
	(void)state;
	build_with_dwz("/shared");
	fixture_shell("mv common root/shared");
	assert_string_equal(describe(), FIXTURE_INLINED);

	build_with_dwz("../shared");
	fixture_shell("mv common root/shared");
	assert_string_equal(describe(), FIXTURE_INLINED);

	build_with_dwz("/nowhere");
	fixture_shell(PLACE_BY_ID("common") "mv common $place");
	assert_string_equal(describe(), FIXTURE_INLINED);
}

static void without_its_supplement_a_function_stands_at_its_own_line(void **state)
{
	(void)state;
	build_with_dwz("/nowhere");
	assert_string_equal(describe(), "exported plain.c:20");
}

static void embedded_symbols_name_a_stripped_file(void **state)
{
	(void)state;
	build("");
	fixture_shell("objcopy -S -K exported app.debug mini && xz -f mini && "
		      "objcopy --add-section .gnu_debugdata=mini.xz root/bin/app");
	assert_string_equal(describe(), "exported");
}

static void debug_file_that_kills_the_worker_leaves_the_files_own_symbols(void **state)
{
	(void)state;
	build("-rdynamic");
	fixture_shell("head -c 100M /dev/zero | xz -0 >bomb.xz && "
		      "objcopy --add-section .gnu_debugdata=bomb.xz root/bin/app");
	fixture_restart(32 << 20);
	assert_string_equal(describe(), "exported");
	fixture_restart(0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(debug_file_is_found_by_build_id_in_the_process_root),
		cmocka_unit_test(hosts_debug_file_serves_a_container),
		cmocka_unit_test(debug_link_is_followed_to_each_usual_directory),
		cmocka_unit_test(debug_file_with_another_checksum_is_ignored),
		cmocka_unit_test(debug_file_of_another_build_is_ignored),
		cmocka_unit_test(link_cannot_lead_out_of_the_process_root),
		cmocka_unit_test(fifo_in_place_of_a_debug_file_is_passed_over),
		cmocka_unit_test(dwz_supplement_is_found_by_path_or_build_id),
		cmocka_unit_test(without_its_supplement_a_function_stands_at_its_own_line),
		cmocka_unit_test(embedded_symbols_name_a_stripped_file),
		cmocka_unit_test(debug_file_that_kills_the_worker_leaves_the_files_own_symbols),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
