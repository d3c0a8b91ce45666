#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buffer.h"
#include "object_fixture.h"

enum {
	MUTANTS = 250,
	PLACES = 256,
};

/* The workers' stderr, where a sanitizer's report or a crash would show. */
static int log_fd;

static int build_sample(void **state)
{
	auto_close int original = dup(STDERR_FILENO);

	log_fd = open("/tmp", O_TMPFILE | O_RDWR, 0600);
	dup2(log_fd, STDERR_FILENO);

	int r = fixture_setup(state);

	dup2(original, STDERR_FILENO);
	if (r == 0)
		fixture_shell("gcc -O2 -g -rdynamic -Wl,-z,noseparate-code,-z,norelro -o plain "
			      "$SAMPLES/plain.c");
	return r;
}

static int identify(const char *path)
{
	auto_close int fd = open(path, O_PATH | O_CLOEXEC);
	struct object_info info;

	assert_true(fd >= 0);
	return objects_identify(fixture.objects, &(struct object_source){ fd, -1, path }, &info);
}

static void what_is_no_elf_file_is_refused(void **state)
{
	static const char *const paths[] = { "fifo", "empty",     "text",           "cut",
					     ".",    "/dev/zero", "/proc/self/maps" };

	(void)state;
	fixture_shell("mkfifo fifo && touch empty && seq 1000 >text && head -c 30 plain >cut");
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		assert_int_equal(identify(paths[i]), -ENOEXEC);
}

static void enormous_file_is_not_read_whole(void **state)
{
	fixture_shell("gcc -O2 -Wl,--build-id=none -o vast $SAMPLES/plain.c");

	uint64_t offset = fixture_offset_of("vast", "main");

	fixture_shell("truncate -s 1T vast");

	scoped(fixture_file) *file = fixture_open("vast");

	(void)state;
	assert_string_equal(fixture_describe(file, offset), "main");
}

static int name_one(const struct fixture_file *file)
{
	scoped(object_names) *names = NULL;

	return fixture_name(&file->source, &file->info, &(uint64_t){ 1 }, 1, &names);
}

static void file_changed_in_place_is_stale(void **state)
{
	static const char *const changes[] = {
		"truncate -s 0 victim",
		"truncate -s 5000 victim",
		"strip -o other plain && cat other >victim",
		/* The pause lets the file's time move on. */
		"sleep 0.02 && printf xyz | dd of=victim bs=1 seek=4200 conv=notrunc status=none",
	};
	struct unwind_table table;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(changes); i++) {
		fixture_shell("cp plain victim");

		scoped(fixture_file) *file = fixture_open("victim");

		fixture_shell("%s", changes[i]);
		assert_int_equal(name_one(file), -ESTALE);
		assert_int_equal(objects_read_table(
					 fixture.objects, &file->source, &file->info,
					 &(struct table_choice){ .limit_bytes = 1 << 20 }, &table),
				 -ESTALE);
	}
}

static void file_replaced_by_an_upgrade_keeps_its_names(void **state)
{
	fixture_shell("cp plain running");

	scoped(fixture_file) *file = fixture_open("running");

	(void)state;
	fixture_shell("cp /bin/sh upgrade && mv upgrade running");
	assert_string_equal(fixture_describe(file, fixture_offset_of("plain", "in_inner")),
			    FIXTURE_INLINED);
}

static void write_mutant(const struct buffer *original)
{
	static const uint32_t edges[] = { 0, 1, 0x7fffffff, 0x80000000, 0xffffffff };
	auto_free char *bytes = xmemdup(original->data, original->size);
	auto_close int fd = open("mutant", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	size_t size = random() % 10 ? original->size : random() % original->size;

	for (long left = 1 + random() % 40; left > 0; left--) {
		size_t at = random() % (original->size - sizeof(*edges));

		if (random() % 2)
			bytes[at] = (char)random();
		else
			memcpy(bytes + (at & ~(size_t)3), &edges[random() % COUNT_OF(edges)],
			       sizeof(*edges));
	}
	assert_int_equal(write(fd, bytes, size), size);
}

/* Returns whether any place has a name. */
static bool ask_about_mutant(void)
{
	auto_close int fd = open("mutant", O_PATH | O_CLOEXEC);
	struct object_source source = { fd, -1, "/mutant" };
	scoped(object_names) *names = NULL;
	struct unwind_table table = { 0 };
	uint64_t offsets[PLACES];
	struct object_info info;
	bool has_name = false;
	int r = objects_identify(fixture.objects, &source, &info);

	for (size_t i = 0; i < PLACES; i++)
		offsets[i] = i * 16;
	if (r == 0) {
		r = objects_read_table(fixture.objects, &source, &info,
				       &(struct table_choice){ .limit_bytes = 1 << 20 }, &table);
		assert_true(r == 0 || r == -ENOEXEC);
		free(table.words);
		r = fixture_name(&source, &info, offsets, PLACES, &names);
	}
	assert_true(r == 0 || r == -ENOEXEC);
	for (size_t i = 0; names && i < PLACES; i++)
		has_name |= names->places[i].line_count && names->places[i].lines->name[0];
	return has_name;
}

static void assert_no_worker_was_harmed(void)
{
	auto_buffer log = { 0 };

	lseek(log_fd, 0, SEEK_SET);
	assert_int_equal(buffer_read_fd(&log, log_fd, SIZE_MAX), 0);
	if (strstr(log.data, "runtime error") || strstr(log.data, "ERROR: AddressSanitizer") ||
	    strstr(log.data, "crashed"))
		fail_msg("%s", log.data);
}

static void string_that_never_ends_is_not_read_past(void **state)
{
	(void)state;
	fixture_shell(
		"for name in .debug_str .debug_line_str; do objcopy --dump-section $name=text plain "
		"copy && tr '\\0' x <text >endless && "
		"objcopy --update-section $name=endless plain mutant$name || exit; done");
	for (int i = 0; i < 2; i++) {
		fixture_shell("mv mutant.debug_%s mutant", i ? "str" : "line_str");
		assert_true(ask_about_mutant());
	}
	assert_no_worker_was_harmed();
}

static void mutated_files_get_an_answer_and_harm_no_memory(void **state)
{
	auto_buffer original = { 0 };
	int named = 0;

	(void)state;
	assert_int_equal(buffer_read_file(&original, "plain", SIZE_MAX), 0);
	srandom(1);
	for (int i = 0; i < MUTANTS; i++) {
		write_mutant(&original);
		named += ask_about_mutant();
	}
	assert_true(named > MUTANTS / 2);
	assert_no_worker_was_harmed();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_no_elf_file_is_refused),
		cmocka_unit_test(enormous_file_is_not_read_whole),
		cmocka_unit_test(file_changed_in_place_is_stale),
		cmocka_unit_test(file_replaced_by_an_upgrade_keeps_its_names),
		cmocka_unit_test(string_that_never_ends_is_not_read_past),
		cmocka_unit_test(mutated_files_get_an_answer_and_harm_no_memory),
	};

	return cmocka_run_group_tests(tests, build_sample, fixture_teardown);
}
