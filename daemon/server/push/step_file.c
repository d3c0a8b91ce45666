#include "server/push/step_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/log.h"
#include "server/push/backlog.h"

enum {
	MAX_SENT_BYTES = 16 << 20
};

static uint64_t hash_of(const struct push_request *request)
{
	return XXH3_64bits(request->body.data, request->body.size);
}

static void remove_sent_requests(push_batch *requests, const struct buffer *sent)
{
	for (size_t i = requests->count; i-- > 0;) {
		uint64_t hash = hash_of(&requests->items[i]);

		if (!memmem(sent->data, sent->size, &hash, sizeof(hash)))
			continue;
		buffer_clear(&requests->items[i].body);
		array_remove(requests, i, 1);
	}
}

void step_file_init(struct step_file *file, const char *data_dir, const char *target,
		    step_list *steps)
{
	auto_buffer sent = { 0 };

	*file = (struct step_file){ .unsent_path = xasprintf("%s/%s.unsent", data_dir, target),
				    .sent_path = xasprintf("%s/%s.sent", data_dir, target),
				    .sent_fd = -1 };

	int r = steps_take(steps, file->unsent_path, backlog_clock_ahead_ns());

	if (r < 0 && r != -ENOENT)
		log_warning("cannot use %s: %s; its profiles are not pushed", file->unsent_path,
			    r == -EBADMSG ? "it is damaged" : strerror(-r));
	if (file_read(&sent, file->sent_path, MAX_SENT_BYTES) == 0)
		array_foreach(step, steps)
			remove_sent_requests(&step->requests, &sent);
	step_file_save(file, steps);
}

void step_file_clear(struct step_file *file)
{
	fd_close(&file->sent_fd);
	free(take_ptr(file->unsent_path));
	free(take_ptr(file->sent_path));
}

static bool has_requests(const step_list *steps)
{
	array_foreach(step, steps)
		if (step->requests.count)
			return true;
	return false;
}

void step_file_save(struct step_file *file, const step_list *steps)
{
	bool is_needed = has_requests(steps);
	int r = is_needed ? steps_save(steps, file->unsent_path, backlog_clock_ahead_ns()) : 0;

	/* An older file could bring back requests that have been made. */
	if (!is_needed || r < 0)
		file_unlink(file->unsent_path);
	fd_close(&file->sent_fd);
	file_unlink(file->sent_path);
	if (r < 0 && !file->is_failing)
		log_warning("cannot write %s: %s; after a restart, its profiles will not be pushed",
			    file->unsent_path, strerror(-r));
	file->is_failing = r < 0;
}

void step_file_strike_off(struct step_file *file, const struct push_request *request)
{
	uint64_t hash = hash_of(request);

	if (file->sent_fd < 0)
		file->sent_fd = file_open(file->sent_path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	/* Without this record, a crash would have the request made twice. */
	if (file->sent_fd < 0 || write(file->sent_fd, &hash, sizeof(hash)) != sizeof(hash))
		file_unlink(file->unsent_path);
}
