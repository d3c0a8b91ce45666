#include "collector/workers/objects.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collector/workers/downloads.h"
#include "collector/workers/worker_pool.h"
#include "collector/workers/worker_reply.h"
#include "object/naming.h"

#define STALL_NS NS_PER_S
#define TOTAL_NS (60 * NS_PER_S)
/* The fault may have been a slow disk's. */
#define BAD_DWARF_NS (600 * NS_PER_S)

enum {
	/* The workers' memory is handed out in this many shares. */
	SHARES = 8,
	/* DWARF can be slow, so it leaves enough for a table and for symbols. */
	DWARF_SHARES = 5,
	/* What it gets at first. DWARF that would take over half of that is paged. */
	FIRST_DWARF_SHARES = 3,
	MAX_NAMES_BYTES = 16 << 20,
	MAX_DIRECTORY_BYTES = (UNWIND_DIRECTORY_HEADER_WORDS + UNWIND_MAX_PARTS) * sizeof(uint64_t),
	/* Less DWARF than this is cheaper to load again than to keep. */
	MIN_KEPT_DWARF_BYTES = 2 << 20,
	MAX_BAD_DWARF = 1024,
};

struct objects {
	struct spawner *spawner;
	struct worker_pool *pool;
	struct downloads *downloads; /* or NULL */
	size_t share_bytes;
	_Atomic uint64_t failures;
	pthread_mutex_t lock;
	struct map bad_dwarf; /* by key, when DWARF last cost a worker its life */
};

struct call {
	const struct object_source *source;
	struct worker_request request;
	const void *input;
	size_t input_size;
	uint64_t dwarf_key; /* if the worker is worth keeping, else 0 */

	struct buffer output;
	struct worker_report report;
	bool debug_files_stalled;
};

static void call_free(struct call *call)
{
	buffer_clear(&call->output);
	free(call);
}
DEFINE_CLEANUP(call)

int objects_new(const struct objects_options *options, struct objects **out)
{
	scoped(objects) *objects = xcalloc(1, sizeof(*objects));
	const char *urls = getenv("DEBUGINFOD_URLS");

	*objects = (struct objects){
		.spawner = options->spawner,
		.pool = worker_pool_new(options->spawner, options->worker_memory_bytes),
		.share_bytes = options->worker_memory_bytes / SHARES,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.bad_dwarf = MAP_OF(uint64_t, uint64_t),
	};
	if (urls && urls[0] && options->data_dir) {
		int r = downloads_new(options, urls, &objects->downloads);

		if (r < 0)
			return r;
	}
	*out = take_ptr(objects);
	return 0;
}

void objects_free(struct objects *objects)
{
	if (!objects)
		return;
	downloads_free(objects->downloads);
	worker_pool_free(objects->pool);
	map_clear(&objects->bad_dwarf);
	free(objects);
}

void objects_trim(struct objects *objects)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t idle_ns = memory_is_tight() ? 0 : WORKER_IDLE_S * NS_PER_S;

	worker_pool_expire(objects->pool, now_ns - MIN(now_ns, idle_ns));
}

void objects_release_file(struct objects *objects, const struct object_info *info)
{
	worker_pool_release_file(objects->pool, info->inode_stamp);
}

uint64_t objects_count_failures(const struct objects *objects)
{
	return objects->failures;
}

static struct call *call_new(struct objects *objects, enum worker_task task,
			     const struct object_source *source, const struct object_info *info,
			     size_t limit_bytes)
{
	struct call *call = xcalloc(1, sizeof(*call));
	struct worker_request *request = &call->request;

	objects_trim(objects);
	call->source = source;
	request->task = task;
	request->limit_bytes = MIN(limit_bytes, SIZE_MAX / 2);
	if (info) {
		request->info = *info;
		request->wants_debug_files = true;
		snprintf(request->path, sizeof(request->path), "%s", source->path ?: "");
		snprintf(request->cache_dir, sizeof(request->cache_dir), "%s",
			 objects->downloads ? downloads_directory(objects->downloads) : "");
	}
	return call;
}

/* Gives @worker back in the end. Returns 0, -EPIPE if it died, or another -errno. */
static int ask(struct objects *objects, struct call *call, struct worker *worker)
{
	struct helper_limits limits = { STALL_NS, TOTAL_NS,
					call->request.limit_bytes + sizeof(call->report), 0 };
	int fds[] = { call->source->file_fd, call->source->root_fd };
	auto_message reply = { 0 };
	auto_buffer body = { 0 };

	call->request.memory_bytes = worker->memory_bytes;
	buffer_append(&body, &call->request, sizeof(call->request));
	buffer_append(&body, call->input, call->input_size);

	size_t fd_count = worker->key ? 0 : fds[1] < 0 ? 1 : 2;
	int r = helper_call(worker->helper, body.data, body.size, fds, fd_count, &limits, &reply)
			?: worker_reply_take_report(&reply.body, &call->report);

	objects->failures += r == -EPIPE || r == -ETIMEDOUT || r == -ENOMEM || r == -EMSGSIZE;
	worker->open_file = call->report.holds_files ? call->request.info.inode_stamp : 0;
	/* Without its supplement, it would go on giving poorer names after that has arrived. */
	if (r == 0 && call->dwarf_key && !call->report.lacks_supplement)
		worker_pool_park(objects->pool, worker, call->dwarf_key);
	else
		worker_pool_end(objects->pool, worker);
	if (r == 0) {
		call->output = reply.body;
		reply.body = (struct buffer){ 0 };
	}
	return r;
}

static size_t most_memory(const struct objects *objects, enum worker_task task)
{
	return objects->share_bytes * (task == WORKER_LINES ? DWARF_SHARES : SHARES - 1);
}

/* Returns -EAGAIN if it died with less than @memory_bytes, which need not be the file's fault. */
static int ask_new_worker(struct objects *objects, struct call *call, size_t memory_bytes)
{
	struct worker worker = { 0 };
	int r = worker_pool_start(objects->pool, memory_bytes, TOTAL_NS, &worker);

	if (r < 0)
		return r;

	bool has_less = worker.memory_bytes < memory_bytes;

	call->request.is_last_try =
		has_less || memory_bytes == most_memory(objects, call->request.task);
	r = ask(objects, call, &worker);
	return (r == -EPIPE || r == -ENOMEM) && has_less ? -EAGAIN : r;
}

/* Few files need more than @memory_bytes. Those that die of it get all there is. */
static int run(struct objects *objects, struct call *call, size_t memory_bytes)
{
	size_t most_bytes = most_memory(objects, call->request.task);
	int r = ask_new_worker(objects, call, MIN(memory_bytes, most_bytes));

	if ((r == -EPIPE || r == -ENOMEM) && memory_bytes < most_bytes)
		r = ask_new_worker(objects, call, most_bytes);
	return r == -EPIPE || r == -ENOMEM || r == -EMSGSIZE ? -ENOEXEC : r;
}

/* A bad debug file must not cost the file what it can tell by itself. */
static int run_or_do_without_debug_files(struct objects *objects, struct call *call,
					 size_t memory_bytes)
{
	int r = run(objects, call, memory_bytes);

	if (r != -ENOEXEC && r != -ETIMEDOUT && r != -EAGAIN)
		return r;
	call->debug_files_stalled = r != -ENOEXEC;
	call->request.wants_debug_files = false;
	return run(objects, call, memory_bytes);
}

int objects_identify(struct objects *objects, const struct object_source *source,
		     struct object_info *info)
{
	scoped(call) *call = call_new(objects, WORKER_IDENTIFY, source, NULL, sizeof(*info));

	return run(objects, call, objects->share_bytes)
		       ?: worker_reply_read_info(&call->output, info);
}

int objects_read_table(struct objects *objects, const struct object_source *source,
		       const struct object_info *info, const struct table_choice *choice,
		       struct unwind_table *table)
{
	scoped(call) *call = call_new(objects, WORKER_TABLE, source, info,
				      choice->limit_bytes + MAX_DIRECTORY_BYTES);

	call->request.parts_limit_bytes = choice->limit_bytes;
	call->input = choice->wanted;
	call->input_size = choice->wanted_count * sizeof(*choice->wanted);

	int r = run_or_do_without_debug_files(objects, call, 2 * objects->share_bytes);

	if (r < 0)
		return r;
	if (call->output.size % sizeof(uint64_t))
		return -ENOEXEC;
	table->word_count = call->output.size / sizeof(uint64_t);
	table->words = xrealloc(take_ptr(call->output.data), table->word_count, sizeof(uint64_t));
	return 0;
}

static bool is_bad_dwarf(struct objects *objects, uint64_t key)
{
	pthread_mutex_lock(&objects->lock);

	const uint64_t *failed_ns = map_get(&objects->bad_dwarf, &key);
	bool is_bad = failed_ns && clock_now_ns() - *failed_ns < BAD_DWARF_NS;

	pthread_mutex_unlock(&objects->lock);
	return is_bad;
}

static void note_bad_dwarf(struct objects *objects, uint64_t key)
{
	pthread_mutex_lock(&objects->lock);
	if (objects->bad_dwarf.count >= MAX_BAD_DWARF)
		map_clear(&objects->bad_dwarf);
	*(uint64_t *)map_put(&objects->bad_dwarf, &key, NULL) = clock_now_ns();
	pthread_mutex_unlock(&objects->lock);
}

static bool is_download_coming(struct objects *objects, const char *build_id, uint64_t since_ns)
{
	return objects->downloads && build_id[0] &&
	       downloads_want(objects->downloads, build_id, since_ns);
}

int objects_name(struct objects *objects, const struct object_source *source,
		 const struct object_info *info, const uint64_t *offsets, size_t count,
		 struct object_names **out)
{
	scoped(call) *call = call_new(objects, WORKER_SYMBOLS, source, info, MAX_NAMES_BYTES);
	uint64_t start_ns = clock_now_ns();
	auto_naming naming = { 0 };

	call->request.count = count;
	call->input = offsets;
	call->input_size = count * sizeof(*offsets);

	int r = run_or_do_without_debug_files(objects, call, objects->share_bytes);

	if (r < 0)
		return r;
	if (naming_decode(&naming, call->output.data, call->output.size, count) < 0)
		return -ENOEXEC;

	struct object_names *names = naming_export(&naming);
	bool lacks_lines = naming_select(&naming, NAMING_WITHOUT_LINE);

	names->is_provisional = call->debug_files_stalled;
	names->dwarf_bytes = call->report.dwarf_bytes;
	if (lacks_lines && !names->dwarf_bytes) {
		names->is_provisional |=
			is_download_coming(objects, call->request.info.build_id, start_ns);
	} else if (lacks_lines) {
		call->request.task = WORKER_LINES;
		call->request.supplement = call->report.supplement;
		buffer_append(&names->lines_request, &call->request, sizeof(call->request));
		buffer_append(&names->lines_request, call->output.data, call->output.size);
	}
	*out = names;
	return 0;
}

static bool blames_dwarf(int error)
{
	return error == -ENOEXEC || error == -EBADMSG || error == -ETIMEDOUT || error == -EAGAIN;
}

/* DWARF has a worker of its own because it is far more likely to kill one. */
static int read_lines(struct objects *objects, struct call *call, uint64_t size,
		      struct naming *naming)
{
	const struct object_info *info = &call->request.info;
	uint64_t facts[] = { info->fingerprint[0], info->fingerprint[1], size,
			     info->is_sampled ? info->inode_stamp : 0 };
	uint64_t key = XXH3_64bits(facts, sizeof(facts)) | 1;
	/* While a section is unpacked it is there twice. */
	size_t memory_bytes = MIN(size + size / 2 + objects->share_bytes,
				  FIRST_DWARF_SHARES * objects->share_bytes);
	struct worker worker;

	if (is_bad_dwarf(objects, key))
		return -ENOEXEC;
	call->dwarf_key = size >= MIN_KEPT_DWARF_BYTES ? key : 0;

	int r = worker_pool_resume(objects->pool, key, &worker) ? ask(objects, call, &worker)
								: -ESRCH;

	if (r < 0)
		r = run(objects, call, memory_bytes);
	if (r == 0)
		r = naming_decode(naming, call->output.data, call->output.size,
				  call->request.count);
	if (blames_dwarf(r))
		note_bad_dwarf(objects, key);
	return r;
}

void objects_add_lines(struct objects *objects, const struct object_source *source,
		       struct object_names **names)
{
	struct object_names *symbols = *names;
	const struct worker_request *request = (const void *)symbols->lines_request.data;
	uint64_t start_ns = clock_now_ns();
	auto_naming naming = { 0 };

	if (!request)
		return;

	scoped(call) *call = call_new(objects, WORKER_LINES, source, NULL, 0);

	call->request = *request;
	call->input = request + 1;
	call->input_size = symbols->lines_request.size - sizeof(*request);

	int r = read_lines(objects, call, symbols->dwarf_bytes, &naming);

	if (r < 0) {
		symbols->is_provisional |= !blames_dwarf(r) && r != -ESTALE;
		symbols->has_bad_dwarf = blames_dwarf(r);
		return;
	}

	struct object_names *better = naming_export(&naming);

	better->dwarf_bytes = symbols->dwarf_bytes;
	better->is_provisional = symbols->is_provisional;
	if (call->report.lacks_supplement)
		better->is_provisional |=
			is_download_coming(objects, request->supplement.build_id, start_ns);
	object_names_free(*names);
	*names = better;
}

int objects_find_sites(struct objects *objects, const struct object_source *source,
		       const struct object_info *info, const char *glob, struct object_sites *sites)
{
	scoped(call) *call = call_new(objects, glob ? WORKER_FUNCTIONS : WORKER_MARKERS, source,
				      info, MAX_NAMES_BYTES);

	call->input = glob;
	call->input_size = glob ? strlen(glob) + 1 : 0;
	return run_or_do_without_debug_files(objects, call, 2 * objects->share_bytes)
		       ?: object_sites_decode(sites, &call->output);
}

int objects_locate(struct objects *objects, const char *name, struct located_file *file)
{
	return locator_find(objects->spawner, name, file);
}
