#include "collector/runtimes/reading.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

int reading_fetch(struct reading *reading, void *to, size_t size_bytes, uint64_t from)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
	struct iovec local = { to, size_bytes }, remote = { (void *)from, size_bytes };
	ssize_t got = process_vm_readv(reading->pid, &local, 1, &remote, 1, 0);

	if (got < 0 && errno != EFAULT)
		reading->error = -errno;
	return got != (ssize_t)size_bytes;
}

int reading_stack_word(struct reading *reading, uint64_t address, __u64 *word)
{
	const struct reading_request *request = reading->request;
	uint64_t at = address - request->copy_address;

	if (request->is_sleeper)
		return reading_fetch(reading, word, sizeof(*word), address);
	if (at > request->copy_bytes || request->copy_bytes - at < sizeof(*word))
		return -1;
	memcpy(word, (const char *)(request + 1) + at, sizeof(*word));
	return 0;
}

void reading_add_frame(struct reading *reading, __u64 frame)
{
	if (reading->result.frame_count < MAX_USER_FRAMES)
		reading->result.frames[reading->result.frame_count++] = frame;
}

bool reading_has_frame(const struct reading *reading, __u64 frame)
{
	for (size_t i = 0; i < reading->result.frame_count; i++)
		if (reading->result.frames[i] == frame)
			return true;
	return false;
}

void *reading_add_record(struct reading *reading, size_t size_bytes)
{
	size_t padded_bytes = roundup(size_bytes, sizeof(uint64_t));
	struct record *record = buffer_extend(reading->output, padded_bytes);

	memset(record, 0, padded_bytes);
	*record = (struct record){ .type = RECORD_RUNTIME, .size_bytes = size_bytes };
	return record;
}

static enum walk_end take_steps(struct reading *reading)
{
	const struct reading_request *request = reading->request;

	for (int i = 0; i < MAX_USER_FRAMES; i++) {
		enum walk_end end = request->step(reading);
		uint64_t pc = walk_lookup_pc(&reading->result.walk);

		if (end != WALK_GOES_ON || pc < request->code_start || pc >= request->code_end)
			return end;
	}
	return WALK_TOO_DEEP;
}

int reading_take(pid_t pid, const void *input, struct buffer *output)
{
	const struct reading_request *request = input;
	struct reading reading = {
		.request = request, .result.walk = request->walk, .pid = pid, .output = output
	};

	buffer_extend(output, sizeof(reading.result));
	if (request->step)
		reading.result.end = take_steps(&reading);
	else
		request->walk_thread(&reading);
	memcpy(output->data, &reading.result, sizeof(reading.result));
	return reading.error;
}

const struct runtime_record *reading_next_record(const struct buffer *output,
						 const struct runtime_record *previous)
{
	const char *next = output->data + sizeof(struct reading_result);

	if (previous)
		next = (const char *)previous +
		       roundup(previous->header.size_bytes, sizeof(uint64_t));
	return next < output->data + output->size ? (const void *)next : NULL;
}
