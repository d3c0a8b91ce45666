#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "object_fixture.h"

enum {
	SAMPLE_SIZE = 1500
};

typedef ARRAY(uint64_t) number_list;

static const char *describe_inlined(const char *path)
{
	scoped(fixture_file) *file = fixture_open(path);

	return fixture_describe(file, fixture_offset_of(path, "in_inner"));
}

static void inlined_functions_stand_at_their_call_sites(void **state)
{
	static const char *const compilers[] = {
		"gcc -gdwarf-4",
		"gcc -gdwarf-5",
		"gcc -g -gdwarf64",
		"gcc -g -flto",
		"clang -gdwarf-4",
		"clang -gdwarf-5",
		"gcc -g -gz=zlib",
		"gcc -g -static",
		"gcc -g1",
		"gcc -g -gz=zlib-gnu",
		"gcc -g -Wl,--compress-debug-sections=zstd",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(compilers); i++) {
		fixture_shell("%s -O2 -rdynamic -o plain $SAMPLES/plain.c", compilers[i]);
		if (strcmp(describe_inlined("plain"), FIXTURE_INLINED) != 0)
			fail_msg("%s: %s", compilers[i], describe_inlined("plain"));
	}
}

static void split_dwarf_gives_no_line_of_an_inlined_function_to_its_caller(void **state)
{
	(void)state;
	fixture_shell("gcc -O2 -g -gsplit-dwarf -rdynamic -o plain $SAMPLES/plain.c");
	assert_null(strstr(describe_inlined("plain"), "plain.c"));
	assert_non_null(strstr(describe_inlined("plain"), "exported"));
}

static void a_discarded_function_lends_its_lines_to_no_other(void **state)
{
	(void)state;
	fixture_shell(
		"{ echo 'volatile long s; int main(void) { return s; }'; echo 'void unused(void) {'; "
		"seq -f 's = s * %%g + 1;' 900; echo '}'; } >gc.c && "
		"gcc -O2 -g -ffunction-sections -Wl,--gc-sections -o gc gc.c");

	scoped(fixture_file) *file = fixture_open("gc");
	uint64_t start = fixture_offset_of("gc", "main");

	for (uint64_t offset = start; offset < start + 8; offset++) {
		scoped(object_names) *names = fixture_ask(file, offset);

		assert_string_equal(names->places->lines->name, "main");
		assert_int_equal(names->places->lines->line, 1);
	}
}

static void line_has_its_whole_path_and_its_functions_first_line(void **state)
{
	fixture_shell(
		"mkdir src && cp $SAMPLES/plain.c src && gcc -O2 -gdwarf-4 -o plain src/plain.c");

	scoped(fixture_file) *file = fixture_open("plain");
	scoped(object_names) *names = fixture_ask(file, fixture_offset_of("plain", "in_inner"));
	auto_free char *path = xasprintf("%s/src/plain.c", fixture.directory);

	(void)state;
	assert_string_equal(names->places[0].lines[0].file, path);
	assert_int_equal(names->places[0].lines[0].start_line, 7);
	assert_int_equal(names->places[0].lines[2].start_line, 17);
}

static void dwarf_names_what_has_no_symbol(void **state)
{
	fixture_shell("gcc -O2 -g -o plain $SAMPLES/plain.c && objcopy -N exported plain");
	(void)state;
	assert_string_equal(describe_inlined("plain"), FIXTURE_INLINED);
}

/* Picks instructions evenly from the program's .text, and also leaves them in the file "sample". */
static void sample_addresses(const char *path, number_list *addresses)
{
	const char *text = fixture_shell(
		"objdump -d -j .text --no-show-raw-insn %s | grep -vE 'nop|xchg +%%ax|int3' | "
		"awk -F : '/^ +[0-9a-f]+:/ { all[n++] = $1 } "
		"END { for (i = 0; i < n; i += 1 + int(n / %d)) print all[i] }' | tee sample",
		path, SAMPLE_SIZE);

	for (char *end; *text && text[1]; text = end)
		array_push(addresses, strtoull(text, &end, 16));
}

/* Compares a frame with the two lines that addr2line prints for it. */
static void check_frame(const struct object_place *place, size_t depth, char *name, char *where,
			bool is_cxx)
{
	char *colon = strrchr(where, ':'),
	     *clone = strstr(name, " [clone") ?: strstr(name, ".cold");
	unsigned long line = strtoul(colon + 1, NULL, 10);

	if (depth >= place->line_count) {
		/* Where it knows no line, addr2line names the nearest symbol. */
		if (depth || line)
			fail_msg("%" PRIx64 ": %s is missing", place->address, name);
		return;
	}

	const struct object_line *ours = &place->lines[depth];
	const struct object_line *real = &place->lines[place->line_count - 1];

	*colon = '\0';
	if (clone)
		*clone = '\0';
	/* For C++ without a mangled name, it prints the real function's in the innermost frame. */
	if (strcmp(ours->name, name) != 0 &&
	    !(is_cxx && depth == 0 && strncmp(ours->system_name, "_Z", 2) != 0 &&
	      strcmp(real->name, name) == 0))
		fail_msg("%" PRIx64 ": %s, not %s", place->address, ours->name, name);
	if (ours->line != line || (line && strcmp(ours->file, where) != 0))
		fail_msg("%" PRIx64 ": %s:%u, not %s:%lu", place->address, ours->file, ours->line,
			 where, line);
}

static void assert_agreement(const char *addr2line, const char *path)
{
	scoped(fixture_file) *file = fixture_open(path);
	scoped(object_names) *names = NULL;
	number_list offsets = { 0 };
	size_t with_lines = 0, inlined = 0;

	sample_addresses(path, &offsets);

	uint64_t first = offsets.count ? offsets.items[0] : 0;
	uint64_t bias = first - fixture_offset_of_address(path, first);

	array_foreach(offset, &offsets)
		*offset -= bias;
	assert_int_equal(
		fixture_name(&file->source, &file->info, offsets.items, offsets.count, &names), 0);
	array_free(&offsets);

	auto_free char *answers = xstrdup(fixture_shell("%s -afiC -e %s <sample", addr2line, path));
	char *rest = answers;

	for (size_t i = 0; i < names->count; i++) {
		const struct object_place *place = &names->places[i];
		size_t depth = 0;

		assert_int_equal(strtoull(strsep(&rest, "\n"), NULL, 16), place->address);
		for (; *rest && strncmp(rest, "0x", 2) != 0; depth++) {
			char *name = strsep(&rest, "\n"), *where = strsep(&rest, "\n");

			check_frame(place, depth, name, where, strcmp(path, "shapes") == 0);
		}
		assert_true(depth >= place->line_count);
		with_lines += place->line_count && place->lines[0].line;
		inlined += depth > 1;
	}
	assert_true(with_lines > names->count / 2);
	assert_true(inlined > names->count / 10);
}

static void c_agrees_with_addr2line(void **state)
{
	(void)state;
	for (int i = 0; i < 4; i++) {
		fixture_shell(
			"%s -O2 -gdwarf-%d -DXXH_STATIC_LINKING_ONLY "
			"-DXXH_IMPLEMENTATION -DXXH_NO_INLINE_HINTS -shared -fPIC -o hash.so -xc /usr/include/xxhash.h",
			i & 1 ? "clang" : "gcc", 4 + i / 2);
		/* binutils 2.40 misses the range lists of clang's DWARF 5. */
		assert_agreement(i == 3 ? "llvm-addr2line" : "addr2line", "hash.so");
	}
}

static void cxx_agrees_with_addr2line(void **state)
{
	(void)state;
	for (int i = 0; i < 2; i++) {
		fixture_shell("%s -O2 -gdwarf-4 -o shapes $SAMPLES/shapes.cpp",
			      i ? "clang++" : "g++");
		assert_agreement("addr2line", "shapes");
	}
}

static void rust_agrees_with_addr2line(void **state)
{
	(void)state;
	for (int i = 0; i < 2; i++) {
		fixture_shell("/usr/bin/rustc -O -g %s -o words $SAMPLES/words.rs",
			      i ? "-C symbol-mangling-version=v0" : "");
		assert_agreement("addr2line", "words");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_functions_stand_at_their_call_sites),
		cmocka_unit_test(line_has_its_whole_path_and_its_functions_first_line),
		cmocka_unit_test(split_dwarf_gives_no_line_of_an_inlined_function_to_its_caller),
		cmocka_unit_test(a_discarded_function_lends_its_lines_to_no_other),
		cmocka_unit_test(dwarf_names_what_has_no_symbol),
		cmocka_unit_test(c_agrees_with_addr2line),
		cmocka_unit_test(cxx_agrees_with_addr2line),
		cmocka_unit_test(rust_agrees_with_addr2line),
	};

	return cmocka_run_group_tests(tests, fixture_setup, fixture_teardown);
}
