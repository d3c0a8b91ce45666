#include "base/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"

#define FRESH_NS NS_PER_MS
/* What compressors and SQLite take for a moment, whatever the limit. */
#define PASSING_BYTES (4 << 20)

static struct {
	_Atomic size_t limit_bytes;
	_Atomic int statm_fd; /* stays open, so that a lack of descriptors hides nothing */
	_Atomic size_t outside_bytes, added_bytes, claimed_bytes, anonymous_bytes;
	_Atomic uint64_t measured_ns;
} memory = { .limit_bytes = SIZE_MAX / 2, .statm_fd = -1 };

void memory_set_limit(size_t limit_bytes)
{
	memory.limit_bytes = limit_bytes;
	if (memory.statm_fd < 0)
		memory.statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
}

size_t memory_limit_bytes(void)
{
	return memory.limit_bytes;
}

void memory_set_outside(size_t bytes)
{
	memory.outside_bytes = bytes;
}

void memory_add_outside(ssize_t bytes)
{
	memory.added_bytes += (size_t)bytes;
}

void memory_claim(ssize_t bytes)
{
	memory.claimed_bytes += (size_t)bytes;
}

static size_t read_anonymous_bytes(void)
{
	char text[128] = "", *at = text;
	size_t pages[3]; /* all, resident, and resident from files */

	if (memory.statm_fd < 0 || pread(memory.statm_fd, text, sizeof(text) - 1, 0) < 0)
		return 0;
	for (int i = 0; i < 3; i++)
		pages[i] = strtoull(at, &at, 10);
	return (pages[1] - pages[2]) * getpagesize();
}

size_t memory_used_bytes(void)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns > memory.measured_ns + FRESH_NS) {
		memory.anonymous_bytes = read_anonymous_bytes();
		memory.measured_ns = now_ns;
	}
	return memory.anonymous_bytes + memory.outside_bytes + memory.added_bytes;
}

size_t memory_room_bytes(void)
{
	size_t taken_bytes = memory_used_bytes() + memory.claimed_bytes + PASSING_BYTES;
	size_t limit_bytes = memory.limit_bytes;

	return limit_bytes - MIN(taken_bytes, limit_bytes);
}

/* The last eighth is left for what comes and goes: a sweep, a query, a worker. */
size_t memory_allowance(size_t share_bytes)
{
	double eighths = 8 * (double)memory_room_bytes() / (double)memory.limit_bytes;

	return eighths >= 3 ? share_bytes
			    : (size_t)((double)share_bytes * MAX((eighths - 1) / 2, 1.0 / 8));
}

bool memory_is_tight(void)
{
	return memory_used_bytes() > memory.limit_bytes / 8 * 5;
}
