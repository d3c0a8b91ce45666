#include "collector/process/namer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include "abi/stack.h"
#include "object_fixture.h"

static struct atoms atoms;
static struct modules modules;
static struct files files;
static struct namer namer;
static struct jobs *jobs, *line_jobs;
static struct file *file;
static uint64_t frame;

static void finish_some(struct jobs *from)
{
	assert_int_equal(poll(&(struct pollfd){ jobs_fd(from), POLLIN, 0 }, 1, 90000), 1);
	jobs_finish(jobs_take(from));
}

static int set_up(void **state)
{
	auto_free char *path = xasprintf("%s/plain", fixture.directory);

	(void)state;
	fixture_shell("gcc -g -O2 -rdynamic -o plain $SAMPLES/plain.c");

	struct opened_file opened = { .fd = open(path, O_PATH | O_CLOEXEC),
				      .root_fd = open("/", O_PATH | O_CLOEXEC) };

	assert_true(file_stamp_read(opened.fd, &opened.stamp) >= 0);
	assert_int_equal(jobs_new("symbols", 1, &jobs), 0);
	assert_int_equal(jobs_new("lines", 1, &line_jobs), 0);
	atoms_init(&atoms);
	modules_init(&modules, NULL);
	files_init(&files, &modules, fixture.objects, jobs, NULL);
	namer_init(&namer, &files, &atoms, line_jobs);
	file = files_add(&files, &opened, &(struct file_alias){ .inode = 1 }, path);
	while (files_need_module(&files, file) != IS_READY)
		finish_some(jobs);
	frame = (uint64_t)file->module->id << FRAME_OFFSET_BITS |
		fixture_offset_of("plain", "in_inner");
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	jobs_free(jobs);
	jobs_free(line_jobs);
	namer_drop(&namer, frame);
	namer_clear(&namer);
	file_drop(file);
	files_clear(&files);
	modules_clear(&modules);
	atoms_clear(&atoms);
	return 0;
}

static void ask_for_symbols(uint64_t wanted)
{
	namer_hold(&namer, wanted);
	namer_flush(&namer);
	while (file->module->naming.is_asking)
		finish_some(jobs);
}

static void finish_lines(void)
{
	while (file->module->naming.line_jobs)
		finish_some(line_jobs);
}

static void assert_lines_come_with_the_retry(void)
{
	const struct object_place *place = &namer_find(&namer, frame)->place;

	assert_int_equal(place->line_count, 1);
	assert_int_equal(place->lines[0].line, 0);
	file->module->naming.retry.until_ns = 0;
	namer_tidy(&namer, 0);
	while (file->module->naming.is_asking)
		finish_some(jobs);
	finish_lines();
	assert_int_equal(place->line_count, 3);
	assert_string_equal(place->lines[0].name, "inner");
}

static void requests_for_lines_do_not_pile_up(void **state)
{
	(void)state;
	for (int i = 0; i < NAMER_MAX_LINE_JOBS; i++) {
		ask_for_symbols(frame + 1);
		namer_drop(&namer, frame + 1);
	}
	ask_for_symbols(frame);
	assert_int_equal(file->module->naming.line_jobs, NAMER_MAX_LINE_JOBS);
	finish_lines();
	assert_lines_come_with_the_retry();
}

static int gate[2];

static int await_gate(struct job *job)
{
	char byte;

	(void)job;
	return (int)read(gate[0], &byte, 1);
}

static void ignore(struct job *job, int result)
{
	(void)job;
	(void)result;
}

static void lines_that_found_no_descriptor_are_asked_for_again(void **state)
{
	struct job hold_up = { .run = await_gate, .done = ignore };
	struct rlimit limit;

	(void)state;
	assert_int_equal(pipe(gate), 0);
	jobs_submit(line_jobs, &hold_up);
	ask_for_symbols(frame);
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, limit.rlim_max });
	fd_close(&gate[1]);
	finish_lines();
	setrlimit(RLIMIT_NOFILE, &limit);
	fd_close(&gate[0]);
	assert_lines_come_with_the_retry();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(requests_for_lines_do_not_pile_up, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(lines_that_found_no_descriptor_are_asked_for_again,
						set_up, tear_down),
	};

	return cmocka_run_group_tests_name("namer", tests, fixture_setup, fixture_teardown);
}
