#include "server/http/routes/source.h"

#include <errno.h>
#include <glib.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "server/http/routes/json.h"

#define PATIENCE_NS (3 * NS_PER_S)

const struct query_kind source_kind = { .parts = SELECT_SAMPLES,
					.own_names = (const char *const[]){ "file", NULL } };

/* Whether the part of @path before its @suffix, which starts with a slash, ends in @name. */
static bool follows_name(const char *path, const char *suffix, const char *name)
{
	auto_free char *before = g_strndup(path, (size_t)(suffix - path));
	const char *last = strrchr(before, '/');

	return !last || strcmp(last + 1, name) == 0;
}

static int read_in(const char *directory, const char *path, const char *suffix,
		   struct source *source)
{
	auto_close int fd = file_open_in_root(directory, suffix);

	if (fd < 0 && fd != -EACCES)
		return -ENOENT;

	auto_free char *whole = g_canonicalize_filename(directory, NULL);
	auto_free char *name = g_path_get_basename(whole);
	int r = fd < 0 ? fd : buffer_read_fd(&source->text, fd, SOURCE_MAX_BYTES);

	source->path = g_build_filename(name, suffix, NULL);
	source->is_name_only = !strchr(suffix + 1, '/') && !follows_name(path, suffix, name);
	if (r == 0 && source->text.size && memchr(source->text.data, 0, source->text.size))
		return -EILSEQ;
	return r;
}

int source_read(const char *const *directories, size_t count, const char *build_path,
		struct source *source)
{
	auto_free char *path = g_canonicalize_filename(build_path, "/");
	const char *hidden = g_strrstr(path, "/.");
	int r = -ENOENT;

	for (const char *suffix = strchr(hidden ? hidden + 1 : path, '/'); suffix && r == -ENOENT;
	     suffix = strchr(suffix + 1, '/'))
		for (size_t i = 0; i < count && r == -ENOENT; i++)
			r = read_in(directories[i], path, suffix, source);
	return r;
}

/* Shared with a thread that may never come back. */
struct file_read {
	char **directories, *build_path;
	GAsyncQueue *done;
	struct source source;
	int result;
};

static atomic_bool is_file_read_out;

static void clear_file_read(void *data)
{
	struct file_read *file_read = data;

	g_strfreev(file_read->directories);
	g_free(file_read->build_path);
	g_async_queue_unref(file_read->done);
	source_clear(&file_read->source);
}

static void run_file_read(void *data)
{
	struct file_read *file_read = data;

	file_read->result = source_read((const char *const *)file_read->directories,
					g_strv_length(file_read->directories),
					file_read->build_path, &file_read->source);
	is_file_read_out = false;
	g_async_queue_push(file_read->done, file_read);
	g_atomic_rc_box_release_full(file_read, clear_file_read);
}

int source_read_within(uint64_t patience_ns, const char *const *directories, size_t count,
		       const char *build_path, struct source *source)
{
	if (atomic_exchange(&is_file_read_out, true))
		return -ETIME;

	struct file_read *file_read = g_atomic_rc_box_new0(struct file_read);
	int r = -ETIME;

	file_read->directories = g_new0(char *, count + 1);
	for (size_t i = 0; i < count; i++)
		file_read->directories[i] = g_strdup(directories[i]);
	file_read->build_path = g_strdup(build_path);
	file_read->done = g_async_queue_new();

	if (thread_start(NULL, "dwell-source", run_file_read, g_atomic_rc_box_acquire(file_read)) <
	    0) {
		g_atomic_rc_box_release(file_read);
		is_file_read_out = false;
		r = -EAGAIN;
	} else if (g_async_queue_timeout_pop(file_read->done, patience_ns / 1000)) {
		r = file_read->result;
		*source = file_read->source;
		file_read->source = (struct source){ 0 };
	}
	g_atomic_rc_box_release_full(file_read, clear_file_read);
	return r;
}

void source_clear(struct source *source)
{
	buffer_clear(&source->text);
	free(source->path);
	*source = (struct source){ 0 };
}

static char *explain(int error, const struct source *source, size_t directory_count)
{
	if (!directory_count)
		return xstrdup(
			"There is no source text, as dwell was started without --source-dir.");
	switch (error) {
	case -ENOENT:
		return xstrdup("There is no source text: no end of this path leads to a file in a "
			       "--source-dir.");
	case -ETIME:
		return xstrdup("There is no source text: the file system of a --source-dir does "
			       "not answer.");
	case -EFBIG:
		return xasprintf("%s is not shown, as it is larger than %d MB.", source->path,
				 SOURCE_MAX_BYTES >> 20);
	case -EILSEQ:
		return xasprintf("%s is not shown, as it is not text.", source->path);
	default:
		return xasprintf("%s cannot be read: %s.", source->path ?: "The file",
				 strerror(-error));
	}
}

static void answer_query(struct history *history, const struct history_hold *hold,
			 const struct query *query, struct reply *reply)
{
	const struct source_dirs *dirs = (const struct source_dirs *)query->kind;
	auto_source source = { 0 };
	json_object *root = json_object_new_object();
	/* A second read at the same time would take the first for stuck. */
	static GMutex reading;

	g_mutex_lock(&reading);

	int r = source_read_within(PATIENCE_NS, dirs->paths, dirs->count, query_get(query, "file"),
				   &source);

	g_mutex_unlock(&reading);
	(void)history;
	(void)hold;
	if (r < 0) {
		auto_free char *problem = explain(r, &source, dirs->count);

		api_put(root, "problem", api_string(problem));
	} else {
		api_put(root, "path", api_string(source.path));
		api_put(root, "is_name_only", json_object_new_boolean(source.is_name_only));
		api_put(root, "text", api_string(source.text.data ?: ""));
	}
	api_reply(reply, root);
}

void source_answer(const struct route_call *call)
{
	auto_query query = { .kind = &source_kind };

	if (!routes_parse(call, &query))
		return;
	if (!query_get(&query, "file")) {
		reply_refuse(call->reply, MHD_HTTP_BAD_REQUEST,
			     "The parameter file is missing; give a path from a profile.");
		return;
	}
	query.kind = &call->sources->source_dirs.kind;
	routes_submit(call, answer_query, &query);
}
