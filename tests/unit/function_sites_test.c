/* From BINARY:GLOB to places in real files, against nm and objdump. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "targets_fixture.h"

#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#define GO_BUILD                                                                                   \
	"env -u GOROOT GOCACHE=${DWELL_BUILD:-$PWD}/go GOGC=800 GOFLAGS= CGO_ENABLED=0 GOARCH=%s " \
	"${GO:-/usr/lib/go-1.19/bin/go} build -p 2 -o %s gopher.go"

static int setup(void **state)
{
	int r = fixture_setup(state);

	if (r == 0)
		fixture_shell("gcc -O2 -g -w -o probed $SAMPLES/probed.c && "
			      "g++ -O2 -o till $SAMPLES/probed.cpp");
	return r;
}

static void assert_only_site(const char *path, const char *symbol)
{
	assert_int_equal(found.sites.count, 1);
	assert_int_equal(found.sites.items->kind, SITE_FUNCTION);
	assert_int_equal(found.sites.items->offset, fixture_offset_of(path, symbol));
}

static void assert_file(const char *path, bool is_program)
{
	struct stat wanted, got;

	assert_int_equal(found.files.count, 1);
	assert_int_equal(stat(path, &wanted) | fstat(found.files.items->fd, &got), 0);
	assert_int_equal(got.st_ino, wanted.st_ino);
	assert_int_equal(found.files.items->is_program, is_program);
}

static void glob_finds_each_function_once(void **state)
{
	(void)state;
	assert_string_equal(names_of("./probed:work_*"),
			    "work_plain; work_static; work_with_callback; work_with_cold_part");
	assert_int_equal(found.sites.count, 4);
	array_foreach(site, &found.sites)
		assert_int_equal(site->offset, fixture_offset_of("probed", site->name));
	fixture_shell("nm probed | grep -q work_with_cold_part.cold");
	assert_string_equal(names_of("./probed:work_alias_of_plain"), "work_plain");
}

static void offsets_are_the_files_in_every_layout(void **state)
{
	static const char *const flags[] = { "-no-pie", "-fuse-ld=lld", "-static", "-static-pie" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		fixture_shell("gcc -O2 -w %s -o laid_out $SAMPLES/probed.c", flags[i]);
		assert_timing("./laid_out:work_static", NULL);
		assert_only_site("laid_out", "work_static");
		assert_file("laid_out", true);
	}
}

static void what_no_call_enters_is_refused(void **state)
{
	(void)state;
	assert_function_refused("./probed:work_with_cold_part.cold", "not the start of a function");
	assert_function_refused("./probed:inside", "not the start of a function");
	assert_function_refused("./probed:inside_bare", "not the start of a function");
	assert_function_refused("./probed:halved", "inlined its start");
	assert_function_refused("./probed:in_data", "No function");
	assert_function_refused("./probed:usleep*", "No function");
	assert_function_refused("./probed:picked", "IFUNC");
}

static void matches_without_a_probe_are_told(void **state)
{
	(void)state;
	assert_string_equal(names_of("./probed:vector_*"), "vector_first");
	assert_int_equal(found.omissions.count, 1);
	assert_non_null(strstr(found.omissions.items[0], "on vector_then_loop, since the kernel"));
	find_functions("libc:str[ln]*");
	assert_int_equal(found.omissions.count, 1);
	assert_non_null(strstr(found.omissions.items[0], "strlen, "));
	assert_non_null(strstr(found.omissions.items[0], "IFUNC"));
	/* It matches a cold piece too. */
	find_functions("./probed:work_*");
	assert_int_equal(found.omissions.count, 0);
}

static void compilers_copies_are_one_function(void **state)
{
	(void)state;
	assert_string_equal(names_of("./probed:copied"), "copied");
	assert_int_equal(found.sites.count, 2);
}

static void probe_avoids_vector_instructions(void **state)
{
	(void)state;
	assert_timing("./probed:vector_first", NULL);
	assert_only_site("probed", "after_vector");
	assert_function_refused("./probed:vector_then_loop", "cannot safely probe");
}

static void ifunc_is_refused_with_its_implementations(void **state)
{
	(void)state;
	assert_function_refused("libc:strlen", "IFUNC", "__strlen_sse2", "__strlen_avx2");
	/* An old version of it is a function, which today's programs never call. */
	assert_function_refused("libc:memcpy", "IFUNC", "__memcpy_sse2_unaligned");
	assert_string_equal(names_of("libc:__strlen_sse2"), "__strlen_sse2");
}

static void cxx_matches_with_and_without_parameters(void **state)
{
	(void)state;
	assert_string_equal(names_of("./till:shop::till::add"),
			    "shop::till::add(char*); shop::till::add(char**)");
	assert_string_equal(names_of("./till:shop::till::add(char*)"), "shop::till::add(char*)");
	assert_only_site("till", "_ZN4shop4till3addEPc");
	assert_string_equal(names_of("./till:_ZN4shop4till3addEPPc"), "shop::till::add(char**)");
	assert_string_equal(names_of("./till:shop::tw*"), "int shop::twice<int>(int)");
	assert_function_refused("./till:shop::til::add", "nearest are shop::till::add,");
}

static void deleting_destructor_is_not_counted_twice(void **state)
{
	(void)state;
	fixture_shell("nm till | grep -q _ZN4shop4tillD0Ev");
	find_functions("./till:shop::till::~till");
	assert_only_site("till", "_ZN4shop4tillD2Ev");
}

static void rust_matches_as_profiles_name_it(void **state)
{
	(void)state;
	fixture_shell("/usr/bin/rustc -O -C prefer-dynamic -o words $SAMPLES/words.rs");
	assert_string_equal(names_of("./words:*::tally::*"), "words::tally::weigh");
	assert_timing("./words:words::tally::weigh", "panics");
}

static void debug_files_name_a_stripped_program(void **state)
{
	(void)state;
	fixture_shell("mkdir split && cd split && strip -o bare ../probed && "
		      "objcopy --only-keep-debug ../probed symbols && xz -k symbols && "
		      "objcopy --add-gnu-debuglink=symbols bare linked && "
		      "objcopy --add-section .gnu_debugdata=symbols.xz bare embedded");
	assert_function_refused("split/bare:work_static", "stripped", "JIT", "inlined");
	find_functions("split/linked:work_static");
	assert_only_site("probed", "work_static");
	find_functions("split/embedded:work_static");
	assert_only_site("probed", "work_static");
}

/* The disassembly tells where each function goes on once no branch leads to morestack. */
static void check_go_sites(const char *architecture, const char *first_check)
{
	fixture_shell("cp $SAMPLES/gopher.go . && " GO_BUILD " && llvm-strip -o stripped gopher",
		      architecture, "gopher");
	fixture_shell("llvm-objdump -d --no-show-raw-insn gopher | awk '"
		      "/^0.*>:$/ { name = $2; site = 0; seen = 0 }"
		      "/^ / && wanted { site = $1; wanted = 0 }"
		      "/^ / && ++seen < 8 && !site && $2 == \"%s\" { wanted = 1 }"
		      "/<runtime.morestack(_noctxt)?.abi0>$/ && name ~ /^<(main|fmt|os)\\./ "
		      "{ print site, name }' | tr -d ':<>' > expected",
		      first_check);

	scoped(fixture_file) *file = fixture_open("stripped");
	auto_sites sites = { 0 };
	auto_buffer expected = { 0 };
	size_t checked = 0;

	assert_int_equal(objects_find_sites(fixture.objects, &file->source, &file->info,
					    "[mfo][ams]*", &sites),
			 0);
	assert_int_equal(buffer_read_file(&expected, "expected", SIZE_MAX), 0);
	for (char *rest = expected.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		uint64_t offset = fixture_offset_of_address("gopher", strtoull(line, &line, 16));

		array_foreach(site, &sites.list) {
			if (strcmp(site->name, line + 1) != 0)
				continue;
			assert_int_equal(site->facts.offset, offset);
			assert_int_equal(site->facts.fault, FAULT_NONE);
			assert_int_equal(site->facts.hazard, HAZARD_GO);
			checked++;
		}
	}
	assert_true(checked > 60);
}

static void go_is_probed_after_its_stack_check(void **state)
{
	(void)state;
	check_go_sites("arm64", "b.ls");
	assert_function_refused("./stripped:main.recurse", "this machine's CPU");
	check_go_sites("amd64", "jbe");
	assert_timing("./stripped:main.recurse", "Go program");
	assert_string_equal(names_of("./stripped:os.(*File).Write"), "os.(*File).Write");
	/* Assembly calls it through a wrapper of the same name. */
	fixture_shell("nm gopher | grep -q runtime.newproc.abi0");
	assert_string_equal(names_of("./stripped:runtime.newproc"), "runtime.newproc");
	assert_int_equal(found.sites.count, 1);
}

static void binary_is_a_path_a_program_or_a_library(void **state)
{
	auto_free char *in_root =
		xasprintf("/proc/%d/root%s/probed:main", getpid(), fixture.directory);
	auto_free char *own = xasprintf("/proc/%d/exe:names_of", getpid());
	static const char *const libraries[] = { "libc:fsync", "libc.so:fsync", "libc.so.6:fsync",
						 LIBC ":fsync" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(libraries); i++) {
		find_functions(libraries[i]);
		assert_file(LIBC, false);
		assert_only_site(LIBC, "fsync");
	}
	find_functions("probed:main");
	assert_file("probed", true);
	find_functions(in_root);
	assert_file("probed", true);
	find_functions(own);
	assert_file("/proc/self/exe", true);
	find_functions("redis-server:zslInsert");
	assert_file("/usr/bin/redis-server", true);
	fixture_shell("mkdir 'a:b c' && cp probed 'a:b c/x'");
	find_functions("a:b c/x:main");
	assert_file("a:b c/x", true);
}

static void what_is_no_native_code_is_explained(void **state)
{
	(void)state;
	fixture_shell("echo '#!/bin/sh' > script && printf 'PK\\3\\4' > app.jar && : > empty && "
		      "mkfifo fifo && head -c 40 probed > cut");
	assert_function_refused("./script:main", "a script", "JIT-compiled or interpreted");
	assert_function_refused("./app.jar:Main.run", "bytecode", "JIT-compiled or interpreted");
	assert_function_refused("./empty:main", "no ELF");
	assert_function_refused("./fifo:main", "no ELF");
	assert_function_refused("./cut:main", "damaged");
	assert_function_refused("./:main", "Is a directory");
	assert_function_refused("./absent:main", "no file \"./absent\"");
	assert_function_refused("ab\033[2Jsent:main", "no \"ab?[2Jsent\" on PATH");
	assert_function_refused("main", "BINARY:GLOB");
	assert_function_refused(":main", "BINARY:GLOB");
	assert_function_refused("./probed:", "BINARY:GLOB");
}

static void misspelt_glob_gets_the_nearest_names(void **state)
{
	(void)state;
	assert_function_refused("./probed:wrok_static", "nearest are work_static,", "JIT");
	assert_function_refused("./probed:wrok_with_col*", "nearest are work_with_cold_part,");
	fixture_shell(
		"objcopy --redefine-sym \"work_static=$(printf 'odd\\033\\n\\377')\" probed odd");
	assert_function_refused("./odd:odd", "odd???");
	assert_string_equal(names_of("./odd:odd*"), "odd???");
}

static void too_many_functions_are_refused_with_their_count(void **state)
{
	(void)state;
	fixture_shell("(for i in $(seq 64); do echo \"void a$i(void) {}\"; done; "
		      "for i in $(seq 1100); do echo \"void b$i(void) {}\"; done; "
		      "echo 'void A(void) {}') | gcc -shared -x c -o many.so -");
	find_functions("./many.so:a*");
	assert_int_equal(found.sites.count, PROBE_MAX_FUNCTIONS);
	assert_function_refused("./many.so:[aA]*", "matches 65 functions", "limit is 64");
	assert_function_refused("./many.so:b*", "matches 1100 functions");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(glob_finds_each_function_once),
		cmocka_unit_test(offsets_are_the_files_in_every_layout),
		cmocka_unit_test(what_no_call_enters_is_refused),
		cmocka_unit_test(matches_without_a_probe_are_told),
		cmocka_unit_test(compilers_copies_are_one_function),
		cmocka_unit_test(probe_avoids_vector_instructions),
		cmocka_unit_test(ifunc_is_refused_with_its_implementations),
		cmocka_unit_test(cxx_matches_with_and_without_parameters),
		cmocka_unit_test(deleting_destructor_is_not_counted_twice),
		cmocka_unit_test(rust_matches_as_profiles_name_it),
		cmocka_unit_test(debug_files_name_a_stripped_program),
		cmocka_unit_test(go_is_probed_after_its_stack_check),
		cmocka_unit_test(binary_is_a_path_a_program_or_a_library),
		cmocka_unit_test(what_is_no_native_code_is_explained),
		cmocka_unit_test(misspelt_glob_gets_the_nearest_names),
		cmocka_unit_test(too_many_functions_are_refused_with_their_count),
	};

	return cmocka_run_group_tests(tests, setup, targets_teardown);
}
