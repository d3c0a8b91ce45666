#include "collector/kernel/clocks.h"

#include <errno.h>
#include <glib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/kernel/perf_event.h"
#include "collector/kernel/ring.h"
#include "collector/reader/reader.h"

/* The most between restarts of a busy CPU's clock. It is varied too, or they would keep step. */
#define VARY_NS (240 * NS_PER_MS)

enum {
	/* A restart interrupts the CPU, so it waits for this many samples. A clock that takes none
	 * may be missing a thread that keeps step with it, and is restarted after many ticks. */
	SAMPLES_PER_INTERVAL = 5,
	MOST_TICKS_PER_INTERVAL = 1000,
};

struct cpu_clock {
	int fd;
	struct perf_event_mmap_page *page;
	uint64_t samples; /* the CPU's count at the latest restart */
};

struct clocks {
	const struct programs *programs;
	int epoll_fd;
	uint64_t period_ns;
	uint64_t checked_hotplug_steps;
	size_t ring_bytes, mapped_bytes;
	struct cpu_clock cpus[];
};

/* Every record ends with its time. */
union perf_record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[];
	} map; /* a change of name begins alike, up to its tid */
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
	uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static void close_clock(struct clocks *clocks, struct cpu_clock *clock)
{
	if (clock->page)
		munmap(take_ptr(clock->page), clocks->mapped_bytes);
	fd_close(&clock->fd);
}

static uint64_t count_samples(const struct clocks *clocks, unsigned cpu)
{
	return clocks->programs->cpus[cpu].stats[SOURCE_SAMPLE].kept[STATE_RUNNING];
}

/* Gives a clock a new interval. The kernel counts the first one from now. */
static int restart_clock(struct clocks *clocks, unsigned cpu)
{
	uint64_t interval_ns = ticks_choose_interval(clocks->period_ns, g_random_int());

	if (ioctl(clocks->cpus[cpu].fd, PERF_EVENT_IOC_PERIOD, &interval_ns) < 0)
		return -errno;
	ticks_note_restart(&clocks->programs->cpus[cpu].clock, interval_ns, clock_now_ns());
	clocks->cpus[cpu].samples = count_samples(clocks, cpu);
	return 0;
}

static int open_clock(struct clocks *clocks, unsigned cpu)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = clocks->period_ns,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.disabled = 1,
		.exclude_idle = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		/* Until a new mapping is read, the kernel's walks use the one that it replaced. */
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	auto_close int fd = perf_event_open_on_cpu(&attributes, (int)cpu);
	struct cpu_clock *clock = &clocks->cpus[cpu];

	if (fd < 0)
		return fd;

	void *page = mmap(NULL, clocks->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	close_clock(clocks, clock);
	clock->page = page;
	clock->fd = take_fd(&fd);
	if (epoll_ctl(clocks->epoll_fd, EPOLL_CTL_ADD, clock->fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0 ||
	    ioctl(clock->fd, PERF_EVENT_IOC_SET_BPF, programs_sampler_fd(clocks->programs)) < 0 ||
	    ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return -errno;
	return restart_clock(clocks, cpu);
}

int clocks_new(const struct collector_options *options, const struct programs *programs,
	       int epoll_fd, struct clocks **out)
{
	unsigned count = programs->cpu_count;
	struct clocks *clocks = xcalloc(1, sizeof(*clocks) + count * sizeof(struct cpu_clock));
	size_t page_bytes = getpagesize();
	size_t share_bytes = power_of_two_at_most(options->max_memory_bytes / 32 / count);

	*clocks = (struct clocks){
		.programs = programs,
		.epoll_fd = epoll_fd,
		.period_ns = NS_PER_S / options->frequency_hz,
		/* The bound is what kernel.perf_event_mlock_kb grants without CAP_IPC_LOCK. */
		.ring_bytes = MAX(MIN(share_bytes, 256 << 10), 4 * page_bytes),
	};
	clocks->mapped_bytes = page_bytes + clocks->ring_bytes;
	for (unsigned cpu = 0; cpu < count; cpu++)
		clocks->cpus[cpu].fd = -1;
	for (unsigned cpu = 0; cpu < count; cpu++) {
		int r = open_clock(clocks, cpu);

		if (r < 0 && r != -ENODEV) {
			clocks_free(clocks);
			return log_error(
				r, "cannot open the perf clock of CPU %u: %m; see `dwell check`",
				cpu);
		}
	}
	*out = clocks;
	return 0;
}

void clocks_free(struct clocks *clocks)
{
	for (unsigned cpu = 0; clocks && cpu < clocks->programs->cpu_count; cpu++)
		close_clock(clocks, &clocks->cpus[cpu]);
	free(clocks);
}

static struct map_record *add_record(struct timeline *timeline, uint32_t type, uint64_t time_ns,
				     size_t path_size)
{
	struct map_record *record = xcalloc(1, sizeof(*record) + path_size);

	record->header = (struct record){ type, sizeof(*record) + path_size, time_ns };
	timeline_add(timeline, &record->header);
	return record;
}

/* Returns how many records this one says are lost. */
static uint64_t translate(const union perf_record *event, struct timeline *timeline)
{
	uint64_t time_ns = event->words[event->header.size / sizeof(uint64_t) - 1];
	uint32_t type = event->header.type;

	if (type == PERF_RECORD_LOST) {
		add_record(timeline, RECORD_GAP, time_ns, 0);
		return event->lost.count;
	}
	if (type == PERF_RECORD_COMM && (event->header.misc & PERF_RECORD_MISC_COMM_EXEC))
		add_record(timeline, RECORD_EXEC, time_ns, 0)->pid = event->map.pid;
	/* A PID of 0 is outside the daemon's namespace. */
	if (type == PERF_RECORD_MMAP2 && event->map.pid) {
		size_t path_size = strlen(event->map.path) + 1;
		struct map_record *record = add_record(timeline, RECORD_MAP, time_ns, path_size);

		record->pid = event->map.pid;
		record->start = event->map.start;
		record->end = event->map.start + event->map.size;
		record->offset = event->map.offset;
		record->device = makedev(event->map.major, event->map.minor);
		record->inode = event->map.inode;
		memcpy(record->path, event->map.path, path_size);
		path_strip_deleted(record->path);
	}
	return 0;
}

uint64_t clocks_read(struct clocks *clocks, struct timeline *timeline)
{
	union perf_record event;
	uint64_t lost = 0;

	for (unsigned cpu = 0; cpu < clocks->programs->cpu_count; cpu++) {
		struct perf_event_mmap_page *page = clocks->cpus[cpu].page;

		if (!page)
			continue;

		const char *data = (const char *)page + page->data_offset;
		uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

		for (uint64_t tail = page->data_tail; tail != head; tail += event.header.size) {
			ring_copy(&event, data, clocks->ring_bytes, tail, sizeof(event.header));
			ring_copy(&event, data, clocks->ring_bytes, tail, event.header.size);
			lost += translate(&event, timeline);
		}
		__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	}
	return lost;
}

/* The event of a CPU that was unplugged stays open, but its count of time stands still. */
static bool is_running(struct cpu_clock *clock)
{
	uint64_t before_ns = 0, after_ns = 0;

	return clock->fd >= 0 && read(clock->fd, &before_ns, sizeof(before_ns)) > 0 &&
	       read(clock->fd, &after_ns, sizeof(after_ns)) > 0 && after_ns != before_ns;
}

void clocks_revive(struct clocks *clocks, struct timeline *timeline, uint64_t now_ns)
{
	uint64_t steps = programs_hotplug_steps(clocks->programs);
	bool has_failed = false;

	if (steps == clocks->checked_hotplug_steps)
		return;
	for (unsigned cpu = 0; cpu < clocks->programs->cpu_count; cpu++) {
		if (is_running(&clocks->cpus[cpu]))
			continue;

		int r = open_clock(clocks, cpu);

		/* Mappings made on that CPU meanwhile went unreported. */
		if (r == 0)
			add_record(timeline, RECORD_GAP, now_ns, 0);
		has_failed |= r < 0 && r != -ENODEV;
	}
	if (!has_failed)
		clocks->checked_hotplug_steps = steps;
}

uint64_t clocks_vary(struct clocks *clocks, uint64_t now_ns)
{
	bool is_any_busy = false;

	for (unsigned cpu = 0; cpu < clocks->programs->cpu_count; cpu++) {
		const struct cpu_clock *clock = &clocks->cpus[cpu];
		uint64_t started_ns = clocks->programs->cpus[cpu].clock.started_ns;
		bool is_busy = count_samples(clocks, cpu) - clock->samples >= SAMPLES_PER_INTERVAL;
		bool is_old = now_ns > started_ns + MOST_TICKS_PER_INTERVAL * clocks->period_ns;

		if (clock->fd >= 0 && (is_busy || is_old))
			restart_clock(clocks, cpu);
		is_any_busy |= is_busy;
	}
	return is_any_busy ? now_ns + ticks_choose_interval(VARY_NS, g_random_int()) : UINT64_MAX;
}

uint64_t clocks_memory_bytes(const struct clocks *clocks)
{
	return (uint64_t)clocks->programs->cpu_count * clocks->mapped_bytes;
}
