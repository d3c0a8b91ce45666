#include "collector/reader/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "collector/reader/reader_helper.h"
#include "helper/helper.h"

struct reader {
	struct spawner *spawner;
	pthread_mutex_t lock;
	ARRAY(struct helper *) idle;
};

static const struct helper_limits limits = {
	.stall_ns = 200 * NS_PER_MS,
	.total_ns = 10 * NS_PER_S,
	.reply_bytes = 8 << 20,
	.reply_fds = 2,
};

struct reader *reader_new(struct spawner *spawner)
{
	struct reader reader = { .spawner = spawner, .lock = PTHREAD_MUTEX_INITIALIZER };

	return xmemdup(&reader, sizeof(reader));
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	array_foreach(helper, &reader->idle)
		helper_free(*helper);
	array_free(&reader->idle);
	free(reader);
}

static int take_helper(struct reader *reader, struct helper **out)
{
	pthread_mutex_lock(&reader->lock);
	*out = reader->idle.count ? reader->idle.items[--reader->idle.count] : NULL;
	pthread_mutex_unlock(&reader->lock);
	return *out ? 0 : helper_new(reader->spawner, "dwell-reader", reader_helper_main, out);
}

static int exchange(struct reader *reader, const struct reader_request *request, const void *input,
		    size_t input_size, int fd, struct message *reply)
{
	scoped(helper) *helper = NULL;
	auto_buffer body = { 0 };

	buffer_append(&body, request, sizeof(*request));
	buffer_append(&body, input, input_size);

	int r = take_helper(reader, &helper)
			?: helper_call(helper, body.data, body.size, &fd, fd >= 0, &limits, reply);

	if (r < 0 || reply->body.size < sizeof(r))
		return r ?: -EPROTO;
	pthread_mutex_lock(&reader->lock);
	array_push(&reader->idle, take_ptr(helper));
	pthread_mutex_unlock(&reader->lock);
	reply->body.size -= sizeof(r);
	memcpy(&r, reply->body.data + reply->body.size, sizeof(r));
	return r;
}

static int call(struct reader *reader, const struct reader_request *request, const char *text,
		struct message *reply)
{
	return exchange(reader, request, text, strlen(text) + 1, -1, reply);
}

static struct buffer take_body(struct message *reply)
{
	struct buffer body = reply->body;

	reply->body = (struct buffer){ 0 };
	return body;
}

static const char *next_string(const char **cursor)
{
	const char *text = *cursor;

	*cursor += strlen(text) + 1;
	return text;
}

int reader_scan(struct reader *reader, pid_t pid, struct scan *scan)
{
	struct reader_request request = { .operation = READER_SCAN, .target.pid = pid };
	auto_message reply = { 0 };
	int r = call(reader, &request, "", &reply);

	if (r < 0)
		return r;
	*scan = (struct scan){ .text = take_body(&reply) };

	const char *cursor = scan->text.data;

	scan->exe = next_string(&cursor);
	while (cursor < scan->text.data + scan->text.size) {
		struct map_report *mapping = array_extend(&scan->mappings, 1);

		memcpy(mapping, cursor, sizeof(*mapping));
		cursor += sizeof(*mapping);
		mapping->path = next_string(&cursor);
	}
	return 0;
}

void scan_clear(struct scan *scan)
{
	array_free(&scan->mappings);
	buffer_clear(&scan->text);
}

int reader_read(struct reader *reader, struct memory_read *reads, size_t count)
{
	struct reader_request request = { .operation = READER_READ, .count = count };
	auto_message reply = { 0 };
	int r = exchange(reader, &request, reads, count * sizeof(*reads), -1, &reply);
	const char *cursor = reply.body.data;

	for (size_t i = 0; r == 0 && i < count; i++) {
		ssize_t size;

		memcpy(&size, cursor, sizeof(size));
		cursor += sizeof(size);
		reads[i].result = size < 0 ? (int)size : 0;
		if (size <= 0)
			continue;
		buffer_append(&reads[i].bytes, cursor, size);
		cursor += size;
	}
	return r;
}

int reader_inspect(struct reader *reader, pid_t pid, reader_inspect_fn *inspect, const void *input,
		   size_t input_size, struct buffer *output)
{
	struct reader_request request = { READER_INSPECT, .target.pid = pid, .inspect = inspect };
	auto_message reply = { 0 };
	int r = exchange(reader, &request, input, input_size, -1, &reply);

	if (r == 0)
		*output = take_body(&reply);
	return r;
}

int reader_open(struct reader *reader, const struct open_request *request, const char *path,
		struct opened_file *file)
{
	auto_message reply = { 0 };
	int r = call(reader, &(struct reader_request){ READER_OPEN, .target = *request }, path,
		     &reply);

	if (r < 0)
		return r;
	if (reply.fd_count != 2)
		return -EMFILE;
	memcpy(file, reply.body.data, sizeof(*file));
	file->fd = take_fd(&reply.fds[0]);
	file->root_fd = take_fd(&reply.fds[1]);
	return 0;
}

int reader_open_tmp(struct reader *reader, pid_t pid, struct temp_dir *tmp)
{
	struct reader_request request = { .operation = READER_OPEN_TMP, .target.pid = pid };
	auto_message reply = { 0 };
	int r = call(reader, &request, "", &reply);

	if (r < 0 || reply.body.size != sizeof(*tmp))
		return r ?: -EPROTO;
	fd_close(&tmp->fd);
	memcpy(tmp, reply.body.data, sizeof(*tmp));
	tmp->fd = reply.fd_count ? take_fd(&reply.fds[0]) : -1;
	return 0;
}

int reader_open_perf_map(struct reader *reader, const struct temp_dir *tmp,
			 struct opened_file *file)
{
	struct reader_request request = { .operation = READER_OPEN_AT };
	auto_free char *name = xasprintf("perf-%d.map", tmp->own_pid);
	auto_message reply = { 0 };
	int r = exchange(reader, &request, name, strlen(name) + 1, tmp->fd, &reply);

	if (r < 0 || reply.fd_count != 1)
		return r ?: -EMFILE;
	memcpy(file, reply.body.data, sizeof(*file));
	file->fd = take_fd(&reply.fds[0]);
	return 0;
}

int reader_name_owner(struct reader *reader, const char *cgroup_path, struct owner *owner)
{
	struct reader_request request = { .operation = READER_NAME_OWNER };
	char **names[] = { &owner->container_name, &owner->k8s_pod, &owner->k8s_namespace };
	auto_message reply = { 0 };
	int r = call(reader, &request, cgroup_path, &reply);
	const char *cursor = reply.body.data;

	for (size_t i = 0; r == 0 && i < COUNT_OF(names); i++) {
		const char *name = next_string(&cursor);

		free(*names[i]);
		*names[i] = *name ? xstrdup(name) : NULL;
	}
	return r;
}

int file_stamp_read(int fd, struct file_stamp *stamp)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_MNT_ID,
		  &status) < 0)
		return -errno;
	*stamp = (struct file_stamp){
		.id = { status.stx_mnt_id, makedev(status.stx_dev_major, status.stx_dev_minor),
			status.stx_ino },
		.size_bytes = status.stx_size,
		.changed_unix_ns = status.stx_ctime.tv_sec * NS_PER_S + status.stx_ctime.tv_nsec,
	};
	return status.stx_mode;
}

void path_strip_deleted(char *path)
{
	static const char suffix[] = " (deleted)";
	size_t length = strlen(path), suffix_length = sizeof(suffix) - 1;

	if (length > suffix_length && strcmp(path + length - suffix_length, suffix) == 0)
		path[length - suffix_length] = '\0';
}
