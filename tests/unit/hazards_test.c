/* Which functions of real files may have a return probe. */
#include "targets_fixture.h"
#include "unit.h"
#include "worker/sites/function_sites.h"

#define ARM64                                                                                      \
	"clang --target=aarch64-linux-gnu -fuse-ld=lld -nostdlib "                                 \
	"/usr/aarch64-linux-gnu/lib/libc.so.6"

enum {
	LIBRARY_FUNCTIONS = 15
};

static void build(const char *flags, const char *source)
{
	fixture_shell("echo '#define _GNU_SOURCE\n%s\nint subject(int n) { return 3 * n; }\n"
		      "int main(void) { return 0; }' | gcc -O2 -w -x c - -x none %s -o built",
		      source, flags);
}

static void plain_c_program_is_timed(void **state)
{
	(void)state;
	fixture_shell("gcc -O2 -w -o probed $SAMPLES/probed.c");
	assert_timing("./probed:work_*", NULL);
	assert_timing("./probed:main", NULL);
	assert_timing("./probed:_start", "its return address");
	assert_timing("./probed:passes_on", "its return address");
	assert_timing("./probed:spin", "each such round counts as a call");
}

static void library_is_timed_unless_it_may_call_back(void **state)
{
	static const char *const compilers[] = {
		"gcc -O2",
		"gcc -Os -fstack-protector-all",
		"gcc -O2 -s -fno-plt",
		"gcc -O2 -fcf-protection -Wl,-z,ibtplt,-z,now",
		"gcc -O2 -Wl,-Bsymbolic",
		"clang -O2 -fuse-ld=lld",
		ARM64 " -O2",
		ARM64 " -O2 -mbranch-protection=standard -Wl,-z,force-bti,-z,pac-plt",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(compilers); i++) {
		fixture_shell("%s -w -shared -fPIC -o library.so $SAMPLES/probed_library.c 2>&1",
			      compilers[i]);

		scoped(fixture_file) *file = fixture_open("library.so");
		auto_sites sites = { 0 };
		size_t count = 0;

		assert_int_equal(objects_find_sites(fixture.objects, &file->source, &file->info,
						    "*timed_*", &sites),
				 0);
		assert_false(sites.summary.is_program);
		array_foreach(site, &sites.list) {
			if (site->facts.fault)
				continue;
			if ((site->name[0] == 't') != !site->facts.hazard)
				fail_msg("%s: %s has hazard %u", compilers[i], site->name,
					 site->facts.hazard);
			count++;
		}
		assert_int_equal(count, LIBRARY_FUNCTIONS);
	}
}

/* Changes bytes of the headers, symbols, relocations, code and unwind data. */
static void mutated_library_gives_only_places_in_the_file(void **state)
{
	static const char *const compilers[] = { "gcc", ARM64 };
	size_t usable = 0;

	(void)state;
	srandom(11);
	for (int round = 0; round < 200; round++) {
		auto_buffer bytes = { 0 };
		auto_sites sites = { 0 };
		struct linkage linkage;

		if (round % 100 == 0)
			fixture_shell(
				"%s -O2 -w -s -shared -fPIC -Wl,-z,noseparate-code,-z,norelro "
				"-o library.so $SAMPLES/probed_library.c",
				compilers[round / 100]);
		assert_int_equal(buffer_read_file(&bytes, "library.so", SIZE_MAX), 0);
		for (int left = 12; left; left--)
			bytes.data[random_below(bytes.size)] = (char)random();

		scoped(elf_file) *file = elf_file_from_memory(&bytes);
		auto_image image = { 0 };

		if (!file || image_init(&image, file->elf) < 0)
			continue;
		linkage_init(&linkage, file, &image);
		function_sites_find(&linkage, NULL, "*", &sites);
		linkage_clear(&linkage);
		array_foreach(site, &sites.list) {
			assert_true(site->facts.fault || site->facts.offset < file->size);
			usable += !site->facts.fault;
		}
	}
	assert_true(usable > 1000);
}

static void unoptimised_switch_is_followed(void **state)
{
	(void)state;
	fixture_shell("gcc -w -shared -fPIC -o library.so $SAMPLES/probed_library.c");
	assert_timing("./library.so:timed_*", NULL);
}

static void code_without_unwind_data_is_not_trusted(void **state)
{
	(void)state;
	build("-shared -fno-asynchronous-unwind-tables", "");
	assert_timing("./built:subject", "cannot all be followed");
}

static void exports_of_a_host_of_plugins_are_judged_as_a_librarys(void **state)
{
	static const char source[] = "void *dlopen(); void *load(void) { return dlopen(0, 0) + 1; }"
				     "int run(int (*f)(void)) { return f() + 1; }";

	(void)state;
	build("-rdynamic", source);
	assert_timing("./built:run", "may call code that throws");
	assert_timing("./built:subject", NULL);
	build("", source);
	assert_timing("./built:run", NULL);
}

static void libc_is_timed_where_that_is_safe(void **state)
{
	(void)state;
	assert_timing("libc:read", NULL);
	assert_timing("libc:write", NULL);
	assert_timing("libc:fsync", NULL);
	assert_timing("libc:nanosleep", NULL);
	assert_timing("libc:malloc", NULL);
	assert_timing("libc:strto[dl]", NULL);
	assert_timing("libc:qsort", "may call code that throws");
	assert_timing("libc:pthread_once", "may call code that throws");
	assert_timing("libc:*setjmp", "its return address");
	assert_timing("libc:vfork", "its return address");
	assert_timing("libc:clone", "its return address");
	assert_timing("libc:[gs]*[tp]context", "its return address");
	assert_timing("libc:dlopen", "its return address");
	assert_timing("libc:dlsym", "its return address");
	assert_timing("libc:backtrace", "its return address");
	assert_function_refused("libc:__restore_rt", "not the start of a function");
	assert_timing("libgcc_s:_Unwind_RaiseException", "its return address");
	assert_timing("ld-linux-x86-64:__tls_get_addr", "dynamic loader");
}

static void file_that_throws_has_no_times(void **state)
{
	static const char *const flags[] = { "", "-static-libstdc++ -static-libgcc -rdynamic -s",
					     "-shared -fPIC -s" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		fixture_shell("g++ -O2 %s -o till $SAMPLES/probed.cpp", flags[i]);
		assert_timing("./till:plain_name", "exceptions");
	}
	build("-Wl,--no-as-needed -lstdc++", "");
	assert_timing("./built:subject", "exceptions");
}

static void threads_that_end_through_cleanups_cost_the_times(void **state)
{
	static const char source[] = "#include <pthread.h>\n"
				     "void end(void (*f)(void *)) { pthread_cleanup_push(f, 0); "
				     "pthread_exit(0); pthread_cleanup_pop(0); }";

	(void)state;
	build("-fexceptions", source);
	assert_timing("./built:subject", "exceptions");
	build("", source);
	assert_timing("./built:subject", NULL);
}

static void file_that_switches_stacks_has_no_times(void **state)
{
	static const char source[] =
		"int swapcontext(); int go(void) { return swapcontext(0, 0); }";

	(void)state;
	build("", source);
	assert_timing("./built:subject", "switches stacks");
	build("-static", source);
	assert_timing("./built:subject", "switches stacks");
}

static void runtime_that_walks_stacks_has_no_times(void **state)
{
	(void)state;
	assert_timing("/usr/lib/jvm/java-17-openjdk-amd64/lib/libjava.so:JNU_ThrowByName",
		      "its runtime");
	build("", "void caml_start_program(void) {}");
	assert_timing("./built:subject", "its runtime");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_c_program_is_timed),
		cmocka_unit_test(library_is_timed_unless_it_may_call_back),
		cmocka_unit_test(mutated_library_gives_only_places_in_the_file),
		cmocka_unit_test(unoptimised_switch_is_followed),
		cmocka_unit_test(code_without_unwind_data_is_not_trusted),
		cmocka_unit_test(exports_of_a_host_of_plugins_are_judged_as_a_librarys),
		cmocka_unit_test(libc_is_timed_where_that_is_safe),
		cmocka_unit_test(file_that_throws_has_no_times),
		cmocka_unit_test(threads_that_end_through_cleanups_cost_the_times),
		cmocka_unit_test(file_that_switches_stacks_has_no_times),
		cmocka_unit_test(runtime_that_walks_stacks_has_no_times),
	};

	return cmocka_run_group_tests(tests, fixture_setup, targets_teardown);
}
