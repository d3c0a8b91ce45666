#include "collector/reader/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc_maps.h"
#include "collector/reader/reader_helper.h"
#include "object_fixture.h"

static struct reader *reader;
static void *mapped;
static struct open_request by_path, by_address;
static char *path;

/* Maps a new file in this process, and scans for it. */
static int set_up(void **state)
{
	struct scan scan;

	(void)state;
	reader = reader_new(fixture.spawner);
	path = xasprintf("%s/with space", fixture.directory);
	fixture_shell("rm -f 'with space' && echo code >'with space'");

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	mapped = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	by_path = (struct open_request){ 0 };
	assert_int_equal(reader_scan(reader, getpid(), &scan), 0);
	array_foreach(mapping, &scan.mappings)
		if (strcmp(mapping->path, path) == 0 && mapping->start == (uintptr_t)mapped)
			by_path =
				(struct open_request){ getpid(), 0, mapping->device, mapping->inode,
						       clock_read_ns(CLOCK_REALTIME) };
	assert_int_not_equal(by_path.inode, 0);
	by_address = by_path;
	by_address.address = (uintptr_t)mapped;
	scan_clear(&scan);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	munmap(mapped, 1);
	free(path);
	reader_free(reader);
	return 0;
}

static int try_open(const struct open_request *request)
{
	struct opened_file file;
	int r = reader_open(reader, request, path, &file);

	if (r == 0) {
		assert_true(fcntl(file.fd, F_GETFL) & O_PATH);
		fd_close(&file.fd);
		fd_close(&file.root_fd);
	}
	return r;
}

static void a_replaced_file_is_found_only_through_its_mapping(void **state)
{
	(void)state;
	assert_int_equal(try_open(&by_path), 0);
	fixture_shell("echo other >new && mv new 'with space'");
	assert_int_equal(try_open(&by_path), -ESTALE);
	assert_int_equal(try_open(&by_address), 0);
}

static void a_file_written_since_it_was_mapped_is_refused(void **state)
{
	(void)state;
	fixture_shell("sleep 0.05 && echo other >'with space'");
	assert_int_equal(try_open(&by_path), -ESTALE);
}

static void a_fifo_in_the_files_place_is_refused(void **state)
{
	(void)state;
	fixture_shell("rm 'with space' && mkfifo 'with space'");
	assert_int_equal(try_open(&by_path), -ESTALE);
}

static void a_read_gives_the_bytes_that_are_mapped(void **state)
{
	size_t page = getpagesize();
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct memory_read reads[] = {
		{ .pid = getpid(), .address = (uintptr_t)pages + page, .size = 64 },
		{ .pid = INT32_MAX, .address = (uintptr_t)pages, .size = 64 },
		{ .pid = getpid(), .address = (uintptr_t)pages + page - 8, .size = 64 },
	};

	(void)state;
	mprotect(pages + page, page, PROT_NONE);
	pages[page - 1] = 'x';
	assert_int_equal(reader_read(reader, reads, COUNT_OF(reads)), 0);
	assert_int_equal(reads[0].result, 0);
	assert_int_equal(reads[0].bytes.size, 0);
	assert_int_equal(reads[1].result, -ESRCH);
	assert_int_equal(reads[2].result, 0);
	assert_int_equal(reads[2].bytes.size, 8);
	assert_int_equal(reads[2].bytes.data[7], 'x');
	buffer_clear(&reads[2].bytes);
	munmap(pages, 2 * page);
}

static void a_line_of_maps_that_is_cut_short_is_not_read_past(void **state)
{
	static const char whole[] = "1000-2000 r-xp 00003000 fe:01 77   /a b";
	struct proc_mapping mapping;

	(void)state;
	for (size_t length = 0; length <= strlen(whole); length++) {
		auto_free char *line = strndup(whole, length);
		bool is_found = proc_maps_parse(line, &mapping);

		assert_int_equal(is_found, strchr(line, ':') != NULL);
	}
	assert_int_equal(mapping.inode, 77);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_replaced_file_is_found_only_through_its_mapping,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_file_written_since_it_was_mapped_is_refused,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_fifo_in_the_files_place_is_refused, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_read_gives_the_bytes_that_are_mapped, set_up,
						tear_down),
		cmocka_unit_test(a_line_of_maps_that_is_cut_short_is_not_read_past),
	};

	return cmocka_run_group_tests_name("reader", tests, fixture_setup, fixture_teardown);
}
