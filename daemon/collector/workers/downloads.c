#include "collector/workers/downloads.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "helper/message.h"
#include "worker/download/downloader.h"

#define RETRY_NS (3600 * NS_PER_S)

enum {
	DEFAULT_CACHE_BYTES = 256 << 20,
	MAX_FILES = 4096,
};

struct wanted_file {
	char *build_id;
	uint64_t ended_ns;
	bool is_fetched;
};

struct downloads {
	struct spawner *spawner;
	struct downloader_request request;
	struct named_thread thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	ARRAY(struct wanted_file) files; /* the oldest first */
	size_t ended_count;              /* the next one is being fetched */
	int pidfd;                       /* by this process, or -1 */
	bool is_stopping;
};

/* Called with the lock, which it lets go of meanwhile. */
static int download(struct downloads *downloads, const char *build_id)
{
	struct downloader_request *request = &downloads->request;
	struct spawned process = { .pidfd = -1, .socket = -1 };
	auto_message reply = { 0 };

	snprintf(request->build_id, sizeof(request->build_id), "%s", build_id);

	int r = spawner_fork(downloads->spawner, "dwell-download", downloader_main, &process);

	if (r < 0)
		return r;
	downloads->pidfd = process.pidfd;
	pthread_mutex_unlock(&downloads->lock);
	r = message_send(process.socket, request, sizeof(*request), NULL, 0, NULL)
		    ?: message_receive(process.socket, &reply, sizeof(r), 0, NULL);
	if (r == 0)
		r = reply.body.size == sizeof(r) ? *(int *)reply.body.data : -EBADMSG;
	pthread_mutex_lock(&downloads->lock);
	pidfd_send_signal(downloads->pidfd, SIGKILL, NULL, 0);
	fd_close(&downloads->pidfd);
	fd_close(&process.socket);
	return r;
}

static void report_failure(const char *build_id, int error)
{
	if (error == -ELIBACC)
		log_warning("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is not installed");
	else
		log_error(error, "cannot download the debug file of build ID %s: %m", build_id);
}

static void fetch_files(void *argument)
{
	struct downloads *downloads = argument;
	int reported = 0;

	pthread_mutex_lock(&downloads->lock);
	while (!downloads->is_stopping) {
		if (downloads->ended_count == downloads->files.count) {
			pthread_cond_wait(&downloads->changed, &downloads->lock);
			continue;
		}

		int r = download(downloads,
				 downloads->files.items[downloads->ended_count].build_id);
		struct wanted_file *file = &downloads->files.items[downloads->ended_count++];

		file->ended_ns = clock_now_ns();
		file->is_fetched = r == 0;
		/* Servers lack most files, and one that is down fails every request alike. */
		if (r < 0 && r != -ENOENT && r != reported && !downloads->is_stopping)
			report_failure(file->build_id, reported = r);
	}
	pthread_mutex_unlock(&downloads->lock);
}

int downloads_new(const struct objects_options *options, const char *urls, struct downloads **out)
{
	auto_free struct downloads *downloads = xcalloc(1, sizeof(*downloads));
	struct downloader_request *request = &downloads->request;

	*downloads = (struct downloads){ .spawner = options->spawner,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .changed = PTHREAD_COND_INITIALIZER,
					 .pidfd = -1 };
	request->cache_bytes = options->download_cache_bytes ?: DEFAULT_CACHE_BYTES;
	if (snprintf(request->urls, sizeof(request->urls), "%s", urls) >=
		    (int)sizeof(request->urls) ||
	    snprintf(request->directory, sizeof(request->directory), "%s/debuginfod",
		     options->data_dir) >= (int)sizeof(request->directory))
		return -ENAMETOOLONG;

	int r = thread_start(&downloads->thread, "dwell-fetch", fetch_files, downloads);

	if (r == 0)
		*out = take_ptr(downloads);
	return r;
}

void downloads_free(struct downloads *downloads)
{
	if (!downloads)
		return;
	pthread_mutex_lock(&downloads->lock);
	downloads->is_stopping = true;
	if (downloads->pidfd >= 0)
		pidfd_send_signal(downloads->pidfd, SIGKILL, NULL, 0);
	pthread_cond_signal(&downloads->changed);
	pthread_mutex_unlock(&downloads->lock);
	thread_join(&downloads->thread);
	array_foreach(file, &downloads->files)
		free(file->build_id);
	array_free(&downloads->files);
	free(downloads);
}

const char *downloads_directory(const struct downloads *downloads)
{
	return downloads->request.directory;
}

static bool want(struct downloads *downloads, const char *build_id, uint64_t looked_ns)
{
	while (downloads->ended_count &&
	       (downloads->files.count == MAX_FILES ||
		downloads->files.items->ended_ns + RETRY_NS < looked_ns)) {
		free(downloads->files.items->build_id);
		array_remove(&downloads->files, 0, 1);
		downloads->ended_count--;
	}
	array_foreach(file, &downloads->files)
		if (strcmp(file->build_id, build_id) == 0)
			return !file->ended_ns || (file->is_fetched && file->ended_ns >= looked_ns);
	if (downloads->files.count == MAX_FILES)
		return false;
	array_push(&downloads->files, (struct wanted_file){ .build_id = xstrdup(build_id) });
	pthread_cond_signal(&downloads->changed);
	return true;
}

bool downloads_want(struct downloads *downloads, const char *build_id, uint64_t looked_ns)
{
	pthread_mutex_lock(&downloads->lock);

	bool is_coming = want(downloads, build_id, looked_ns);

	pthread_mutex_unlock(&downloads->lock);
	return is_coming;
}
