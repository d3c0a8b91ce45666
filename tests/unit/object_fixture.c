#include "object_fixture.h"

#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"

struct fixture fixture;

static struct buffer output, description;

/* Workers are meant to meet their memory limit. Like glibc, the sanitizer should then say no. */
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1";
}

static void report_crash(int number)
{
	static const char text[] = "a worker has crashed\n";

	_exit(write(STDERR_FILENO, text, sizeof(text) - 1) < 0 ? EXIT_FAILURE : 128 + number);
}

/* Workers must not inherit cmocka's handlers, which would go on with the tests after a crash. */
static int start_spawner(void)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS };
	sighandler_t saved[COUNT_OF(faults)];

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		saved[i] = signal(faults[i], report_crash);

	int r = spawner_new(&fixture.spawner);

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		signal(faults[i], saved[i]);
	return r;
}

int fixture_setup(void **state)
{
	auto_free char *samples = realpath("tests/unit/samples", NULL);

	(void)state;
	strcpy(fixture.directory, "/tmp/dwell-objects-XXXXXX");
	if (!samples || !mkdtemp(fixture.directory) || chdir(fixture.directory) < 0)
		return -1;
	setenv("SAMPLES", samples, 1);
	unsetenv("DEBUGINFOD_URLS");
	if (start_spawner() < 0)
		return -1;
	fixture_restart(0);
	return 0;
}

int fixture_teardown(void **state)
{
	(void)state;
	objects_free(take_ptr(fixture.objects));
	spawner_free(take_ptr(fixture.spawner));
	fixture_shell("rm -r %s", fixture.directory);
	buffer_clear(&output);
	buffer_clear(&description);
	return 0;
}

void fixture_restart(size_t worker_memory_bytes)
{
	auto_free char *data_dir = xasprintf("%s/data", fixture.directory);
	/* Generous, because AddressSanitizer holds on to what is freed. */
	struct objects_options options = { .spawner = fixture.spawner,
					   .data_dir = data_dir,
					   .worker_memory_bytes =
						   worker_memory_bytes ?: (size_t)2 << 30 };

	fixture_shell("mkdir -p data");
	objects_free(take_ptr(fixture.objects));
	assert_int_equal(objects_new(&options, &fixture.objects), 0);
}

const char *fixture_shell(const char *format, ...)
{
	char command[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);

	FILE *pipe = popen(command, "re");

	assert_non_null(pipe);
	buffer_clear(&output);
	assert_int_equal(buffer_read_fd(&output, fileno(pipe), SIZE_MAX), 0);
	if (pclose(pipe) != 0)
		fail_msg("failed: %s", command);
	return output.data;
}

struct fixture_file *fixture_open_in(const char *root, const char *path)
{
	struct fixture_file *file = xcalloc(1, sizeof(*file));
	auto_free char *whole = xasprintf("%s%s", root, path);

	file->source = (struct object_source){ open(whole, O_PATH | O_CLOEXEC),
					       open(root, O_PATH | O_CLOEXEC), xstrdup(path) };
	assert_int_equal(objects_identify(fixture.objects, &file->source, &file->info), 0);
	return file;
}

struct fixture_file *fixture_open(const char *path)
{
	auto_free char *absolute = realpath(path, NULL);

	assert_non_null(absolute);
	return fixture_open_in("/", absolute);
}

void fixture_file_free(struct fixture_file *file)
{
	if (!file)
		return;
	fd_close(&file->source.file_fd);
	fd_close(&file->source.root_fd);
	free((char *)file->source.path);
	free(file);
}

uint64_t fixture_offset_of_address(const char *path, uint64_t address)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t offset = 0;
	GElf_Phdr segment;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			offset = address - segment.p_vaddr + segment.p_offset;
	elf_end(elf);
	assert_int_not_equal(offset, 0);
	return offset;
}

uint64_t fixture_offset_of(const char *path, const char *symbol)
{
	const char *line = fixture_shell(
		"(nm %s; nm -D %s) 2>/dev/null | grep -E ' [tTwWi] %s(@.*)?$'", path, path, symbol);

	return fixture_offset_of_address(path, strtoull(line, NULL, 16));
}

int fixture_name(const struct object_source *source, const struct object_info *info,
		 const uint64_t *offsets, size_t count, struct object_names **out)
{
	int r = objects_name(fixture.objects, source, info, offsets, count, out);

	if (r == 0)
		objects_add_lines(fixture.objects, source, out);
	return r;
}

struct object_names *fixture_ask(const struct fixture_file *file, uint64_t offset)
{
	struct object_names *names = NULL;

	assert_int_equal(fixture_name(&file->source, &file->info, &offset, 1, &names), 0);
	assert_int_equal(names->count, 1);
	return names;
}

const char *fixture_describe(const struct fixture_file *file, uint64_t offset)
{
	scoped(object_names) *names = fixture_ask(file, offset);

	buffer_clear(&description);
	for (size_t i = 0; i < names->places[0].line_count; i++) {
		const struct object_line *line = &names->places[0].lines[i];

		buffer_printf(&description, "%s%s", i ? " < " : "", line->name);
		if (line->line)
			buffer_printf(&description, " %s:%u", basename(line->file), line->line);
	}
	return description.data ?: "";
}
