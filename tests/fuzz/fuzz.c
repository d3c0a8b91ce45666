#include "fuzz.h"

#include <glib.h>
#include <glob.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEPARATOR "~|~|"

static const char *seed_dir;

/* With FUZZ_SEED_DIR, a target writes its seeds there and ends. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	seed_dir = getenv("FUZZ_SEED_DIR");
	if (!seed_dir)
		return 0;
	fuzz_seed();
	exit(EXIT_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_run((struct cursor){ .at = data, .left = size });
	return 0;
}

void fuzz_fail(const char *file, int line, const char *claim)
{
	fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, claim);
	abort();
}

void fuzz_add_seed(const struct buffer *seed)
{
	static int count;
	auto_free char *path = xasprintf("%s/seed-%d", seed_dir, count++);

	require(g_file_set_contents_full(path, seed->data, seed->size, 0, 0644, NULL));
}

void fuzz_add_files(const char *pattern)
{
	glob_t found;

	require(glob(pattern, GLOB_BRACE, NULL, &found) == 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_buffer seed = { 0 };

		require(buffer_read_file(&seed, found.gl_pathv[i], SIZE_MAX) == 0);
		fuzz_add_seed(&seed);
	}
	globfree(&found);
}

void fuzz_put_part(struct buffer *seed, const void *data, size_t size)
{
	buffer_append(seed, data, size);
	buffer_printf(seed, SEPARATOR);
}

struct cursor fuzz_take_part(struct cursor *input)
{
	const uint8_t *end =
		input->left ? memmem(input->at, input->left, SEPARATOR, strlen(SEPARATOR)) : NULL;
	struct cursor part = cursor_take(input, end ? (size_t)(end - input->at) : input->left);

	cursor_accept_literal(input, SEPARATOR);
	return part;
}

char *fuzz_text(struct cursor bytes)
{
	char *text = xcalloc(bytes.left + 1, 1);

	return bytes.left ? memcpy(text, bytes.at, bytes.left) : text;
}

int fuzz_file(struct cursor bytes)
{
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	require(pwrite(fd, bytes.at ?: (const uint8_t *)"", bytes.left, 0) == (ssize_t)bytes.left);
	require(ftruncate(fd, bytes.left) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}

const char *fuzz_path(struct cursor bytes)
{
	static char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fuzz_file(bytes));
	return path;
}

bool fuzz_is_printable(const char *text)
{
	if (!g_utf8_validate(text, -1, NULL))
		return false;
	for (; *text; text = g_utf8_next_char(text))
		if (g_unichar_iscntrl(g_utf8_get_char(text)))
			return false;
	return true;
}
