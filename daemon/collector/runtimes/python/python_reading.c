/* A reading is the number of frames, room for the most, and then a site's record for each distinct
 * one, padded to words. */
#include "collector/runtimes/python/python_reading.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

enum {
	/* Past this, records come without their lines. */
	MAX_READING_BYTES = 4 << 20
};

struct reading_head {
	uint64_t count;
	__u64 frames[PYTHON_MAX_FRAMES];
};

struct python_walker {
	struct python_walk walk;
	pid_t pid;
	int error;
	struct reading_head head;
	struct buffer *out;
};

static int python_read(struct python_walker *walker, void *to, __u64 size, __u64 from)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
	struct iovec local = { to, size }, remote = { (void *)from, size };
	ssize_t got = process_vm_readv(walker->pid, &local, 1, &remote, 1, 0);

	if (got < 0 && errno != EFAULT)
		walker->error = -errno;
	return got != (ssize_t)size;
}

static void python_add_frame(struct python_walker *walker, __u64 frame)
{
	if (walker->head.count < PYTHON_MAX_FRAMES)
		walker->head.frames[walker->head.count++] = frame;
}

static void python_announce(struct python_walker *walker)
{
	struct python_site_record *site = &walker->walk.site;
	const struct python_text *lines = &walker->walk.lines;
	size_t size = MIN(lines->size_bytes, PYTHON_MAX_LINES_BYTES);
	auto_free char *table = xcalloc(size + sizeof(uint64_t), 1);

	for (size_t i = 0; i < walker->head.count; i++)
		if (walker->head.frames[i] == site->frame)
			return;
	if (walker->out->size > MAX_READING_BYTES ||
	    python_read(walker, table, size, lines->address + lines->data_at))
		size = 0;
	site->header = (struct record){ RECORD_PYTHON_SITE, sizeof(*site) + size, 0 };
	buffer_append(walker->out, site, sizeof(*site));
	buffer_append(walker->out, table, roundup(size, sizeof(uint64_t)));
}

#define PYTHON_FUNCTION static
#include "runtimes/python/python_step.h"

int python_reading_take(pid_t pid, const void *input, struct buffer *output)
{
	const struct python_request *request = input;
	struct python_walker walker = { .walk.process = request->process,
					.walk.site.pid = request->process_id,
					.pid = pid,
					.out = output };

	buffer_extend(output, sizeof(walker.head));
	python_walk_start(&walker.walk, request->thread_pointer, request->futex, 0);
	for (int round = 0; round < PYTHON_MAX_ROUNDS && !python_step(&walker); round++)
		continue;
	memcpy(output->data, &walker.head, sizeof(walker.head));
	return walker.error;
}

size_t python_reading_unpack(const struct buffer *reading, struct python_sites *sites,
			     __u64 frames[PYTHON_MAX_FRAMES], bool *lacks_room)
{
	const struct reading_head *head = (const void *)reading->data;

	*lacks_room = false;
	for (size_t at = sizeof(*head); at < reading->size;) {
		const struct python_site_record *site = (const void *)(reading->data + at);

		*lacks_room |= !python_sites_add(sites, site);
		at += roundup(site->header.size_bytes, sizeof(uint64_t));
	}
	memcpy(frames, head->frames, head->count * sizeof(*frames));
	return head->count;
}
