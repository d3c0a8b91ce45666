#include "worker/download/downloader.h"

#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"
#include "helper/message.h"
#include "helper/privileges.h"

/* Where libdebuginfod keeps its own cache, for the length of one download. */
#define INCOMING "incoming"

enum {
	TIME_LIMIT_S = 300
};

struct cached_file {
	const char *name;
	uint64_t size, arrived_ns;
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void remove_incoming(void)
{
	nftw(INCOMING, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static int newest_first(const void *a, const void *b)
{
	return compare_numbers(((const struct cached_file *)b)->arrived_ns,
			       ((const struct cached_file *)a)->arrived_ns);
}

/* Removes the oldest files until the rest fit in @room_bytes. */
static void prune(uint64_t room_bytes)
{
	ARRAY(struct cached_file) files = { 0 };
	uint64_t total_bytes = 0;
	struct stat status;
	glob_t found;

	if (glob("*.debug", GLOB_NOSORT, NULL, &found) != 0)
		return;
	for (char **name = found.gl_pathv; *name; name++)
		if (stat(*name, &status) == 0)
			array_push(&files,
				   (struct cached_file){ *name, status.st_size,
							 clock_timespec_ns(status.st_ctim) });
	array_sort(&files, newest_first);
	array_foreach(file, &files) {
		total_bytes += file->size;
		if (total_bytes > room_bytes)
			unlink(file->name);
	}
	array_free(&files);
	globfree(&found);
}

/* The library is loaded here and only here: it brings libcurl, TLS, Kerberos and LDAP with it.
 * Returns a descriptor of the file, or -errno. */
static int query_servers(const char *build_id, char **path)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!library)
		return -ELIBACC;

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const char *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void *client = begin && find ? begin() : NULL;

	return client ? find(client, build_id, 0, path) : -ELIBACC;
}

static int download(const struct downloader_request *request)
{
	auto_free char *most = xasprintf("%ju", (uintmax_t)request->cache_bytes);
	auto_free char *name = xasprintf("%s.debug", request->build_id);
	auto_free char *path = NULL;
	struct stat status;

	setenv("DEBUGINFOD_URLS", request->urls, 1);
	setenv("DEBUGINFOD_CACHE_PATH", INCOMING, 1);
	setenv("DEBUGINFOD_MAXSIZE", most, 1);
	/* That limit takes the server's word for the size. */
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ request->cache_bytes, request->cache_bytes });

	auto_close int fd = query_servers(request->build_id, &path);

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return -errno;
	prune(request->cache_bytes - MIN(request->cache_bytes, (uint64_t)status.st_size));
	return rename(path, name) < 0 ? -errno : 0;
}

int downloader_main(int socket)
{
	auto_message message = { 0 };

	alarm(TIME_LIMIT_S);
	if (message_receive(socket, &message, sizeof(struct downloader_request), 0, NULL) < 0)
		return EXIT_FAILURE;

	const struct downloader_request *request = (const void *)message.body.data;
	int r = privileges_drop();

	if (r == 0 && ((mkdir(request->directory, 0700) < 0 && errno != EEXIST) ||
		       chdir(request->directory) < 0))
		r = errno == ENOENT ? -ENOTDIR : -errno;
	if (r == 0) {
		remove_incoming();
		r = download(request);
		remove_incoming();
	}
	return message_send(socket, &r, sizeof(r), NULL, 0, NULL) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
