#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "object/demangle.h"
#include "object_fixture.h"

static int build_samples(void **state)
{
	if (fixture_setup(state) < 0)
		return -1;
	fixture_shell("gcc -O2 -rdynamic -o plain $SAMPLES/plain.c $SAMPLES/bare.s && "
		      "strip -o stripped plain");
	return 0;
}

/* Names the place where @symbol lies in @original, in the file @path. */
static const char *name_in(const char *path, const char *original, const char *symbol)
{
	scoped(fixture_file) *file = fixture_open(path);

	return fixture_describe(file, fixture_offset_of(original, symbol));
}

static bool is_same_file(const char *left, const char *right)
{
	scoped(fixture_file) *a = fixture_open(left);
	scoped(fixture_file) *b = fixture_open(right);

	return memcmp(a->info.fingerprint, b->info.fingerprint, sizeof(a->info.fingerprint)) == 0;
}

static void build_id_is_the_one_that_readelf_shows(void **state)
{
	scoped(fixture_file) *file = fixture_open("stripped");

	(void)state;
	assert_int_equal(strlen(file->info.build_id), 40);
	assert_string_equal(file->info.build_id,
			    fixture_shell("readelf -n plain | awk '/Build ID/ { printf $3 }'"));
}

static void fingerprint_follows_the_contents(void **state)
{
	(void)state;
	fixture_shell("cp plain copy");
	assert_true(is_same_file("plain", "copy"));
	assert_false(is_same_file("plain", "stripped"));

	fixture_shell(
		"gcc -Wl,--build-id=none -o one $SAMPLES/plain.c && truncate -s 9M one && "
		"cp one other && printf x | dd of=other bs=1 seek=5000001 conv=notrunc status=none");
	assert_false(is_same_file("one", "other"));
}

static void symtab_names_global_and_static_functions(void **state)
{
	(void)state;
	assert_string_equal(name_in("plain", "plain", "exported"), "exported");
	assert_string_equal(name_in("plain", "plain", "in_inner"), "exported");
	assert_string_equal(name_in("plain", "plain", "hidden"), "hidden");
}

static void address_is_the_one_that_addr2line_takes(void **state)
{
	fixture_shell("gcc -O2 -no-pie -static -o fixed $SAMPLES/plain.c");

	scoped(fixture_file) *file = fixture_open("fixed");
	uint64_t offset = fixture_offset_of("fixed", "main");
	scoped(object_names) *names = fixture_ask(file, offset);

	(void)state;
	assert_int_not_equal(names->places[0].address, offset);
	assert_int_equal(names->places[0].address,
			 strtoull(fixture_shell("nm fixed | grep ' T main$'"), NULL, 16));
}

static void stripped_file_keeps_its_dynamic_symbols(void **state)
{
	(void)state;
	assert_string_equal(name_in("stripped", "plain", "in_inner"), "exported");
}

static void file_without_section_headers_keeps_its_dynamic_symbols(void **state)
{
	(void)state;
	for (int i = 0; i < 2; i++) {
		/* Clears e_shoff, then e_shnum and e_shstrndx. */
		fixture_shell(
			"gcc -O2 -rdynamic -Wl,--hash-style=%s -o whole $SAMPLES/plain.c && "
			"cp whole headless && "
			"dd if=/dev/zero of=headless bs=1 seek=40 count=8 conv=notrunc status=none && "
			"dd if=/dev/zero of=headless bs=1 seek=60 count=4 conv=notrunc status=none",
			i ? "gnu" : "sysv");
		assert_string_equal(name_in("headless", "whole", "in_inner"), "exported");
		assert_string_equal(name_in("headless", "whole", "main"), "main");
	}
}

static void unnamed_place_gets_the_start_of_its_function(void **state)
{
	scoped(fixture_file) *file = fixture_open("stripped");
	scoped(object_names) *names = fixture_ask(file, fixture_offset_of("plain", "hidden") + 8);

	(void)state;
	assert_int_equal(names->places[0].line_count, 0);
	assert_int_equal(names->places[0].function_start, names->places[0].address - 8);
}

static void name_is_not_guessed_from_a_neighbour(void **state)
{
	(void)state;
	assert_string_equal(name_in("plain", "plain", "sized"), "sized");
	assert_string_equal(name_in("plain", "plain", "after_sized"), "");
	assert_string_equal(name_in("plain", "plain", "after_unsized"), "");
}

static void symbol_without_a_size_covers_what_its_unwind_data_does(void **state)
{
	(void)state;
	assert_string_equal(name_in("plain", "plain", "in_unsized"), "unsized");
}

static void offset_outside_the_file_has_no_name(void **state)
{
	scoped(fixture_file) *file = fixture_open("plain");

	(void)state;
	assert_string_equal(fixture_describe(file, UINT64_MAX), "");
}

static void alias_is_the_one_that_programmers_call(void **state)
{
	static const char *const wanted[] = { "read", "malloc", "free", "open",
					      "pthread_mutex_lock" };
	auto_free char *libc = xstrdup(fixture_shell("printf $(gcc -print-file-name=libc.so.6)"));
	scoped(fixture_file) *file = fixture_open(libc);

	(void)state;
	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		scoped(object_names) *names = fixture_ask(file, fixture_offset_of(libc, wanted[i]));
		const struct object_place *place = &names->places[0];

		assert_true(place->line_count > 0);
		assert_string_equal(place->lines[place->line_count - 1].name, wanted[i]);
	}
}

static void cold_part_belongs_to_its_function(void **state)
{
	fixture_shell("gcc -O2 -freorder-blocks-and-partition -o parted $SAMPLES/plain.c");

	scoped(fixture_file) *file = fixture_open("parted");
	scoped(object_names) *names = fixture_ask(file, fixture_offset_of("parted", "main.cold"));

	(void)state;
	assert_string_equal(names->places[0].lines[0].name, "main");
	assert_string_equal(names->places[0].lines[0].system_name, "main.cold");
}

/* Checks the first and the last instruction of each stub that objdump has a function's name for. */
static void assert_stubs_are_named(const char *objdump, const char *path)
{
	scoped(fixture_file) *file = fixture_open(path);
	auto_free char *stubs = xstrdup(fixture_shell(
		"%s -d %s | sed -nE 's/^([0-9a-f]+) <([a-z_]+@plt)>:$/\\1 \\2/p' | grep .", objdump,
		path));

	for (char *rest = stubs, *name; *rest;) {
		uint64_t address = strtoull(strsep(&rest, "\n"), &name, 16);
		uint64_t offset = fixture_offset_of_address(path, address);

		assert_string_equal(fixture_describe(file, offset), name + 1);
		assert_string_equal(fixture_describe(file, offset + 5), name + 1);
	}
}

static void plt_stub_is_named_after_its_target(void **state)
{
	static const char *const compilers[] = {
		"gcc",
		"gcc -no-pie -Wl,-z,now",
		"gcc -fcf-protection -Wl,-z,ibtplt",
		"clang -fuse-ld=lld",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(compilers); i++) {
		fixture_shell("%s -O2 -o caller $SAMPLES/plain.c", compilers[i]);
		assert_stubs_are_named("objdump", "caller");
	}
}

static void arm64_plt_stub_is_named_too(void **state)
{
	(void)state;
	for (int i = 0; i < 2; i++) {
		fixture_shell(
			"echo 'void one(void), two(void); void f(void) { one(); two(); }' | "
			"clang --target=aarch64-linux-gnu -fuse-ld=lld -nostdlib -shared -fPIC %s "
			"-o caller -xc -",
			i ? "-mbranch-protection=standard -Wl,-z,pac-plt" : "");
		assert_stubs_are_named("llvm-objdump", "caller");
	}
}

static void plt_stub_of_a_function_picked_at_run_time_is_named(void **state)
{
	fixture_shell("echo 'static void real(void) {} static void *pick(void) { return real; } "
		      "void picked(void) __attribute__((ifunc(\"pick\"))); "
		      "int main(void) { picked(); }' | gcc -o caller -xc -");

	scoped(fixture_file) *file = fixture_open("caller");
	uint64_t address =
		strtoull(fixture_shell("objdump -d caller | grep 'ABS.*@plt>:'"), NULL, 16);

	(void)state;
	assert_string_equal(fixture_describe(file, fixture_offset_of_address("caller", address)),
			    "picked@plt");
}

static void cxx_and_both_rust_schemes_are_demangled(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN6shapes5Tally3addEi", "shapes::Tally::add(int)" },
		{ "_ZN6shapes5Tally3addEi.isra.0.cold", "shapes::Tally::add(int)" },
		{ "_ZN5words5tally5weigh17h0123456789abcdefE.llvm.123", "words::tally::weigh" },
		{ "_RNvNtCs1234_5words5tally5weigh", "words::tally::weigh" },
		{ "_Znot_mangled", "_Znot_mangled" },
		{ "camlList.partition_12", "camlList.partition_12" },
		{ ".cold", ".cold" },
		{ "f", "f" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_free char *name = demangle(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void vdso_has_names(void **state)
{
	struct fixture_file vdso = { .source = { objects_open_vdso(), -1, "[vdso]" } };
	auto_free char *copy = xasprintf("/proc/self/fd/%d", vdso.source.file_fd);

	(void)state;
	assert_true(fcntl(vdso.source.file_fd, F_GETFL) & O_PATH);
	fcntl(vdso.source.file_fd, F_SETFD, 0);
	assert_int_equal(objects_identify(fixture.objects, &vdso.source, &vdso.info), 0);

	uint64_t offset = fixture_offset_of(copy, "__(vdso|kernel)_clock_getres");

	assert_non_null(strstr(fixture_describe(&vdso, offset), "_clock_getres"));
	fd_close(&vdso.source.file_fd);
}

static void unwind_table_comes_within_its_limit(void **state)
{
	scoped(fixture_file) *file = fixture_open("stripped");
	struct unwind_table table = { 0 }, part;

	(void)state;
	assert_int_equal(objects_read_table(fixture.objects, &file->source, &file->info,
					    &(struct table_choice){ .limit_bytes = 8 }, &table),
			 0);
	assert_false(unwinder_find_part(&table, fixture_offset_of("plain", "hidden"), &part));
	free(table.words);
	assert_int_equal(objects_read_table(fixture.objects, &file->source, &file->info,
					    &(struct table_choice){ .limit_bytes = 1 << 20 },
					    &table),
			 0);

	struct unwind_rule none = unwinder_find_rule(&table, 1);
	struct unwind_rule rule = unwinder_find_rule(&table, fixture_offset_of("plain", "hidden"));

	assert_memory_not_equal(&rule, &none, sizeof(rule));
	free(table.words);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(build_id_is_the_one_that_readelf_shows),
		cmocka_unit_test(fingerprint_follows_the_contents),
		cmocka_unit_test(symtab_names_global_and_static_functions),
		cmocka_unit_test(address_is_the_one_that_addr2line_takes),
		cmocka_unit_test(stripped_file_keeps_its_dynamic_symbols),
		cmocka_unit_test(file_without_section_headers_keeps_its_dynamic_symbols),
		cmocka_unit_test(unnamed_place_gets_the_start_of_its_function),
		cmocka_unit_test(name_is_not_guessed_from_a_neighbour),
		cmocka_unit_test(symbol_without_a_size_covers_what_its_unwind_data_does),
		cmocka_unit_test(offset_outside_the_file_has_no_name),
		cmocka_unit_test(alias_is_the_one_that_programmers_call),
		cmocka_unit_test(cold_part_belongs_to_its_function),
		cmocka_unit_test(cxx_and_both_rust_schemes_are_demangled),
		cmocka_unit_test(plt_stub_is_named_after_its_target),
		cmocka_unit_test(arm64_plt_stub_is_named_too),
		cmocka_unit_test(plt_stub_of_a_function_picked_at_run_time_is_named),
		cmocka_unit_test(vdso_has_names),
		cmocka_unit_test(unwind_table_comes_within_its_limit),
	};

	return cmocka_run_group_tests(tests, build_samples, fixture_teardown);
}
