#include "collector/workers/locator.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "helper/helper.h"

#define STALL_NS (3 * NS_PER_S)
#define TOTAL_NS (60 * NS_PER_S)

struct reply {
	int result;
	struct located_facts facts;
};

static bool is_version(const char *text)
{
	return !text[0] || (text[0] == '.' && !text[strspn(text, ".0123456789")]);
}

/* Prefers the highest version: libc.so, which has none, is a script for the linker. */
static char *find_in_directory(const char *directory, const char *name)
{
	auto_free char *stem = xasprintf("%s%s", name, strstr(name, ".so") ? "" : ".so");
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
	auto_free char *best = NULL;

	for (const char *entry; entries && (entry = g_dir_read_name(entries));)
		if (g_str_has_prefix(entry, stem) && is_version(entry + strlen(stem)) &&
		    (!best || strverscmp(entry, best) > 0)) {
			free(best);
			best = xstrdup(entry);
		}
	return best ? xasprintf("%s/%s", directory, best) : NULL;
}

/* In LD_LIBRARY_PATH and the system's directories. */
static char *find_as_loader(const char *name)
{
	void *self = dlopen(NULL, RTLD_LAZY);
	char *path = NULL;
	Dl_serinfo size;

	if (!self || dlinfo(self, RTLD_DI_SERINFOSIZE, &size) < 0)
		return NULL;

	auto_free Dl_serinfo *search = xcalloc(1, size.dls_size);

	*search = size;
	dlinfo(self, RTLD_DI_SERINFO, search);
	for (unsigned i = 0; i < search->dls_cnt && !path; i++)
		path = find_in_directory(search->dls_serpath[i].dls_name, name);
	return path;
}

static char *find_as_ldconfig(const char *name)
{
	glob_t files = { 0 };
	char *path = NULL;

	glob("/etc/ld.so.conf{,.d/*.conf}", GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		g_autofree char *text = NULL;

		g_file_get_contents(files.gl_pathv[i], &text, NULL, NULL);

		g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 0);

		for (char **line = lines; *line && !path; line++)
			if (g_strstrip(*line)[0] == '/')
				path = find_in_directory(*line, name);
	}
	globfree(&files);
	return path;
}

static char *find_path(const char *name)
{
	if (strchr(name, '/'))
		return xstrdup(name);

	char *path = g_find_program_in_path(name) ?: find_as_loader(name);

	return path ?: find_as_ldconfig(name) ?: xstrdup(name);
}

static int read_facts(int path_fd, struct located_facts *facts)
{
	static const struct {
		const char *start;
		enum file_kind kind;
	} kinds[] = {
		{ "\177ELF", FILE_ELF },     { "#!", FILE_SCRIPT },
		{ "PK\3\4", FILE_BYTECODE }, { "\xca\xfe\xba\xbe", FILE_BYTECODE },
		{ "MZ", FILE_BYTECODE },
	};
	auto_free char *link = xasprintf("/proc/self/fd/%d", path_fd);
	char start[8] = { 0 };
	struct stat status;

	if (fstat(path_fd, &status) < 0 || readlink(link, facts->path, sizeof(facts->path) - 1) < 0)
		return -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	facts->device = status.st_dev;
	facts->inode = status.st_ino;

	auto_close int fd = path_reopen(path_fd);

	if (fd < 0)
		return fd == -ENOEXEC ? 0 : fd;
	if (read(fd, start, sizeof(start) - 1) < 0)
		return -errno;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (g_str_has_prefix(start, kinds[i].start))
			facts->kind = kinds[i].kind;
	return 0;
}

/* Returns the file's descriptor or -errno. A link in a process's root must lead to that process's
 * file, not to the machine's. */
static int open_path(const char *path, int *root_fd)
{
	size_t digits = g_str_has_prefix(path, "/proc/") ? strspn(path + 6, "0123456789") : 0;

	if (digits) {
		auto_free char *root = xasprintf("%.*s/root/", (int)(6 + digits), path);

		*root_fd = open(root, O_PATH | O_CLOEXEC);
		if (*root_fd >= 0 && g_str_has_prefix(path, root))
			return path_find_in_root(*root_fd, path + strlen(root));
	}

	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int locator_main(int socket)
{
	auto_message request = { 0 };
	struct reply reply = { 0 };
	int fds[2] = { -1, -1 };

	if (message_receive(socket, &request, SIZE_MAX, 0, NULL) < 0)
		return EXIT_FAILURE;

	auto_free char *path = find_path(request.body.data);

	fds[0] = open_path(path, &fds[1]);
	reply.result = fds[0] < 0 ? fds[0] : read_facts(fds[0], &reply.facts);
	return message_send(socket, &reply, sizeof(reply), fds,
			    reply.result < 0 ? 0 : 1 + (fds[1] >= 0), NULL) < 0;
}

int locator_find(struct spawner *spawner, const char *name, struct located_file *file)
{
	struct helper_limits limits = { STALL_NS, TOTAL_NS, sizeof(struct reply), 2 };
	scoped(helper) *helper = NULL;
	auto_message message = { 0 };
	int r = helper_new(spawner, "dwell-locator", locator_main, &helper)
			?: helper_call(helper, name, strlen(name) + 1, NULL, 0, &limits, &message);

	if (r != 0 || message.body.size != sizeof(struct reply))
		return r ?: -EBADMSG;

	const struct reply *reply = (const void *)message.body.data;

	if (reply->result < 0 || !message.fd_count)
		return reply->result ?: -EMFILE;
	*file = (struct located_file){ take_fd(&message.fds[0]),
				       message.fd_count > 1 ? take_fd(&message.fds[1]) : -1,
				       reply->facts };
	return 0;
}
