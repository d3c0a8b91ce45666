#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

#define FRESH_NS NS_PER_MS
/* What compressors and SQLite take for a moment, whatever the limit. */
#define PASSING_BYTES (4 << 20)

/* What only the collector knows. */
struct ledger {
	_Atomic size_t outside_bytes, added_bytes, claimed_bytes;
};

static struct ledger private_ledger;

static struct {
	_Atomic size_t limit_bytes;
	/* Of this process and of the other. They stay open, so that a lack of descriptors hides
	 * nothing. */
	_Atomic int statm_fd, other_statm_fd;
	struct ledger *ledger;
	_Atomic size_t anonymous_bytes;
	_Atomic uint64_t measured_ns;
} memory = {
	.limit_bytes = SIZE_MAX / 2, .statm_fd = -1, .other_statm_fd = -1, .ledger = &private_ledger
};

static int open_own_statm(void)
{
	return open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
}

void memory_set_limit(size_t limit_bytes)
{
	memory.limit_bytes = limit_bytes;
	if (memory.statm_fd < 0)
		memory.statm_fd = open_own_statm();
}

static int map_ledger(int fd, int protection)
{
	struct ledger *ledger = mmap(NULL, sizeof(*ledger), protection, MAP_SHARED, fd, 0);

	if (ledger == MAP_FAILED)
		return -errno;
	memory.ledger = ledger;
	return 0;
}

int memory_share(int *ledger_fd, int *statm_fd)
{
	auto_close int fd = memfd_create("dwell-memory", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, sizeof(struct ledger)) < 0)
		return -errno;

	int r = map_ledger(fd, PROT_READ | PROT_WRITE);

	if (r < 0)
		return r;
	/* Only the mapping above can change it from now on. */
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
		return -errno;
	*statm_fd = open_own_statm();
	if (*statm_fd < 0)
		return -errno;
	*ledger_fd = take_fd(&fd);
	return 0;
}

void memory_count_process(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/statm", pid);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	/* Other threads may be reading, so the number stays. */
	if (memory.other_statm_fd < 0)
		memory.other_statm_fd = take_fd(&fd);
	else if (fd >= 0)
		dup3(fd, memory.other_statm_fd, O_CLOEXEC);
}

int memory_join(int ledger_fd, int statm_fd)
{
	memory.other_statm_fd = statm_fd;
	return map_ledger(ledger_fd, PROT_READ);
}

size_t memory_limit_bytes(void)
{
	return memory.limit_bytes;
}

void memory_set_outside(size_t bytes)
{
	memory.ledger->outside_bytes = bytes;
}

void memory_add_outside(ssize_t bytes)
{
	memory.ledger->added_bytes += (size_t)bytes;
}

void memory_claim(ssize_t bytes)
{
	memory.ledger->claimed_bytes += (size_t)bytes;
}

static size_t read_anonymous_bytes(int statm_fd)
{
	char text[128] = "", *at = text;
	size_t pages[3]; /* all, resident, and resident from files */

	if (statm_fd < 0 || pread(statm_fd, text, sizeof(text) - 1, 0) < 0)
		return 0;
	for (int i = 0; i < 3; i++)
		pages[i] = strtoull(at, &at, 10);
	return (pages[1] - pages[2]) * getpagesize();
}

size_t memory_used_bytes(void)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns > memory.measured_ns + FRESH_NS) {
		memory.anonymous_bytes = read_anonymous_bytes(memory.statm_fd) +
					 read_anonymous_bytes(memory.other_statm_fd);
		memory.measured_ns = now_ns;
	}
	return memory.anonymous_bytes + memory.ledger->outside_bytes + memory.ledger->added_bytes;
}

size_t memory_room_bytes(void)
{
	size_t taken_bytes = memory_used_bytes() + memory.ledger->claimed_bytes + PASSING_BYTES;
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
