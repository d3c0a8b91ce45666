/* DWARF that is larger than a worker's memory gives what it gives when it is loaded whole. */
#include <unistd.h>

#include "object_fixture.h"

enum {
	/* Of all workers. The library's DWARF alone is twice what one of them can have. */
	LITTLE_MEMORY_BYTES = 16 << 20,
	PLACES = 400,
};

static uint64_t offsets[PLACES];
static struct object_names *expected;

static struct object_names *name_all(const char *path, size_t worker_memory_bytes)
{
	fixture_restart(worker_memory_bytes);

	scoped(fixture_file) *file = fixture_open(path);
	struct object_names *names = NULL;

	assert_int_equal(fixture_name(&file->source, &file->info, offsets, PLACES, &names), 0);
	return names;
}

/* Many units, as copies of one. */
static int build_library(void **state)
{
	if (fixture_setup(state) < 0)
		return -1;
	fixture_shell(
		"g++ -O2 -g -fPIC -c -o unit.o $SAMPLES/shapes.cpp && "
		"objcopy -R .group -w -L '*' unit.o && "
		"copies=$((24000000 / $(size -A unit.o | awk '/debug_(info|line)/ { s += $2 } END { print s }'))) && "
		"gcc -O2 -g -fPIC -c -o last.o $SAMPLES/plain.c && "
		"g++ -shared -fuse-ld=lld -o big.so $(yes unit.o | head -n $copies) last.o");

	uint64_t last = fixture_offset_of("big.so", "in_inner");

	for (size_t i = 0; i < PLACES; i++)
		offsets[i] = last - (PLACES - 1 - i) * (last / 2 / PLACES);
	expected = name_all("big.so", 0);
	return 0;
}

static int remove_library(void **state)
{
	object_names_free(expected);
	return fixture_teardown(state);
}

static void assert_same_names(const char *path)
{
	scoped(object_names) *names = name_all(path, LITTLE_MEMORY_BYTES);
	size_t inlined = 0;

	assert_true(names->dwarf_bytes > LITTLE_MEMORY_BYTES);
	for (size_t i = 0; i < PLACES; i++) {
		const struct object_place *ours = &names->places[i], *whole = &expected->places[i];

		assert_int_equal(ours->line_count, whole->line_count);
		for (size_t depth = 0; depth < ours->line_count; depth++) {
			assert_string_equal(ours->lines[depth].name, whole->lines[depth].name);
			assert_string_equal(ours->lines[depth].file, whole->lines[depth].file);
			assert_int_equal(ours->lines[depth].line, whole->lines[depth].line);
		}
		inlined += ours->line_count > 1;
	}
	assert_true(inlined > PLACES / 10);
}

static void plain_dwarf_is_paged(void **state)
{
	(void)state;
	assert_same_names("big.so");
}

static void compressed_dwarf_is_paged(void **state)
{
	static const char *const packings[] = { "zlib", "zlib-gnu", "zstd" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(packings); i++) {
		fixture_shell("objcopy --compress-debug-sections=%s big.so packed.so", packings[i]);
		assert_same_names("packed.so");
	}
}

static void a_broken_stream_leaves_the_symbols(void **state)
{
	(void)state;
	fixture_shell(
		"objcopy --compress-debug-sections=zlib big.so packed.so && "
		"at=$(objdump -h packed.so | awk '/.debug_info/ { print $6 }') && "
		"yes | dd of=packed.so bs=1 seek=$((0x$at + 24)) count=99 conv=notrunc status=none");

	scoped(object_names) *names = name_all("packed.so", LITTLE_MEMORY_BYTES);

	assert_true(names->has_bad_dwarf);
	assert_int_equal(names->places[PLACES - 1].line_count, 1);
	assert_string_equal(names->places[PLACES - 1].lines->name, "exported");
}

static const char *workers_with_the_library(void)
{
	return fixture_shell(
		"for pid in $(pgrep -P $(pgrep -x dwell-spawner -P %d)); do "
		"ls -l /proc/$pid/fd 2>/dev/null | grep -q big.so && echo $pid; done; true",
		getpid());
}

static void the_worker_stays_with_its_file_until_that_is_released(void **state)
{
	(void)state;
	fixture_restart(LITTLE_MEMORY_BYTES);

	scoped(fixture_file) *file = fixture_open("big.so");

	assert_string_equal(fixture_describe(file, offsets[PLACES - 1]), FIXTURE_INLINED);

	auto_free char *worker = xstrdup(workers_with_the_library());

	assert_true(worker[0]);
	assert_string_equal(fixture_describe(file, offsets[PLACES - 1]), FIXTURE_INLINED);
	assert_string_equal(workers_with_the_library(), worker);
	objects_release_file(fixture.objects, &file->info);
	for (int i = 0; i < 600 && workers_with_the_library()[0]; i++)
		usleep(50000);
	assert_string_equal(workers_with_the_library(), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_dwarf_is_paged),
		cmocka_unit_test(compressed_dwarf_is_paged),
		cmocka_unit_test(a_broken_stream_leaves_the_symbols),
		cmocka_unit_test(the_worker_stays_with_its_file_until_that_is_released),
	};

	return cmocka_run_group_tests(tests, build_library, remove_library);
}
