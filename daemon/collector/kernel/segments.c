#include "collector/kernel/segments.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/log.h"
#include "base/memory.h"

struct slot_job {
	struct job job;
	struct segments *segments;
	uint32_t index;
	int fd; /* to put in that slot, or -1 to empty it */
};

static bool create(struct pool_array *segment)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	auto_close int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "dwell_segment", sizeof(uint32_t),
					   POOL_SEGMENT_BYTES, 1, &options);

	if (fd < 0)
		return false;

	void *words = mmap(NULL, POOL_SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (words == MAP_FAILED)
		return false;
	*segment = (struct pool_array){ .fd = take_fd(&fd), .words = words };
	memory_add_outside(POOL_SEGMENT_BYTES);
	return true;
}

static void destroy(struct pool_array *segment)
{
	if (!segment->words)
		return;
	munmap(take_ptr(segment->words), POOL_SEGMENT_BYTES);
	fd_close(&segment->fd);
	memory_add_outside(-POOL_SEGMENT_BYTES);
}

static int set_slot(struct job *base)
{
	struct slot_job *job = (struct slot_job *)base;
	int outer_fd = job->segments->outer_fd;

	if (job->fd < 0)
		return bpf_map_delete_elem(outer_fd, &job->index);
	return bpf_map_update_elem(outer_fd, &job->index, &job->fd, BPF_ANY);
}

/* A segment that returns before its slot is empty keeps its map. So the programs never find an old
 * map where user space has written to a new one. */
static void slot_set(struct job *base, int result)
{
	auto_free struct slot_job *job = (struct slot_job *)base;
	struct pool_array *segment = &job->segments->all.items[job->index];

	if (result < 0 && result != -ECANCELED)
		log_error(result, "cannot resize the kernel's pool of unwind tables: %m");
	segment->job_count--;
	if (result == 0 && !segment->job_count && !segment->is_in_pool)
		destroy(segment);
}

static void set_in_pool(struct segments *segments, uint32_t index, bool is_in_pool)
{
	struct pool_array *segment = &segments->all.items[index];
	struct slot_job job = { .job = { .run = set_slot, .done = slot_set },
				.segments = segments,
				.index = index,
				.fd = is_in_pool ? segment->fd : -1 };

	segment->is_in_pool = is_in_pool;
	segment->job_count++;
	jobs_submit(segments->jobs, xmemdup(&job, sizeof(job)));
}

static uint64_t *add_segment(void *context, uint32_t index)
{
	struct segments *segments = context;

	if (index == segments->all.count)
		array_extend(&segments->all, 1);

	struct pool_array *segment = &segments->all.items[index];

	if (!segment->words && !create(segment))
		return NULL;
	set_in_pool(segments, index, true);
	return segment->words;
}

static void remove_segment(void *context, uint32_t index)
{
	set_in_pool(context, index, false);
}

struct pool_source segments_as_source(struct segments *segments)
{
	return (struct pool_source){ add_segment, remove_segment, segments };
}

void segments_clear(struct segments *segments)
{
	array_foreach(segment, &segments->all)
		destroy(segment);
	array_free(&segments->all);
}
