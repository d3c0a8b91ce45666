/* The jobs that read a sleeping thread's stack. */
#include <assert.h>
#include <errno.h>

#include "base/memory.h"
#include "collector/walk/userspace_walk_state.h"

enum {
	FIRST_READ_BYTES = 16 << 10,
	LATER_READ_BYTES = 64 << 10,
	READS_A_JOB = 64,
};

/* Its reads are of one process, so that one which is stuck fails no other's. */
struct read_job {
	struct job job;
	struct reader *reader;
	struct process *process;
	size_t count;
	struct userspace_walk *walks[READS_A_JOB];
	struct memory_read reads[READS_A_JOB];
};

static int read_stacks(struct job *base)
{
	struct read_job *job = (struct read_job *)base;

	if (job->process->is_stuck)
		return -EBUSY;

	int r = reader_read(job->reader, job->reads, job->count);

	if (r == -ETIMEDOUT)
		job->process->is_stuck = true;
	return r;
}

void userspace_walk_begin_read(struct userspace_walk *walk)
{
	assert(walk->state == USERSPACE_WALK_READY);
	walk->state = USERSPACE_WALK_READING;
	walk->holds++;
}

bool userspace_walk_end_read(struct userspace_walk *walk, int result)
{
	struct userspace_walks *walks = walk->walks;

	/* A thread that is gone says nothing about the rest of its process. */
	if (result != -ESRCH)
		processes_note_read(walks->loader->processes, walk->walker.process, result);
	if (userspace_walk_is_finished(walk))
		return false;
	assert(walk->state == USERSPACE_WALK_READING);
	walk->state = USERSPACE_WALK_READY;
	/* Every notice of a resume from before the read ended has been replayed by now. So unless
	 * one was dropped, what was read of a sleeper is of the wait that the walk is for. */
	return result == 0 &&
	       (!walk->is_sleeper || walk->dropped_records == walks->dropped_records);
}

static void take_read(struct userspace_walk *walk, struct memory_read *read, int result)
{
	walk->walks->copied_bytes -= read->size;
	if (userspace_walk_end_read(walk, result))
		held_copy_set(&walk->copy,
			      (struct stack_copy){ read->address, take_ptr(read->bytes.data),
						   read->bytes.size });
	else if (!userspace_walk_is_finished(walk))
		userspace_walk_give_up(walk, WALK_UNREADABLE, NULL);
	buffer_clear(&read->bytes);
	userspace_walk_release(walk);
}

static void stacks_read(struct job *base, int result)
{
	auto_free struct read_job *job = (struct read_job *)base;

	for (size_t i = 0; i < job->count; i++) {
		take_read(job->walks[i], &job->reads[i], result ?: job->reads[i].result);
		/* A job that failed counts as one failure of a helper. */
		result = result ? -EBUSY : 0;
	}
}

void userspace_walks_submit_reads(struct userspace_walks *walks)
{
	if (walks->next_reads)
		jobs_submit(walks->loader->processes->jobs, &take_ptr(walks->next_reads)->job);
}

static void add_read(struct userspace_walk *walk, const struct memory_read *read)
{
	struct userspace_walks *walks = walk->walks;
	struct read_job *job = walks->next_reads;

	if (!job || job->process != walk->walker.process || job->count == READS_A_JOB) {
		userspace_walks_submit_reads(walks);
		job = walks->next_reads = xcalloc(1, sizeof(*job));
		job->job = (struct job){ .run = read_stacks, .done = stacks_read };
		job->reader = walks->loader->processes->reader;
		job->process = walk->walker.process;
	}
	job->walks[job->count] = walk;
	job->reads[job->count++] = *read;
}

bool userspace_walks_may_read(const struct userspace_walks *walks)
{
	return walks->copied_bytes <= memory_allowance(walks->limit_bytes) / 4;
}

void userspace_walk_read_stack(struct userspace_walk *walk, uint64_t address, uint64_t frame)
{
	struct userspace_walks *walks = walk->walks;
	struct process *process = walk->walker.process;
	bool is_first = walk->frames.count == walk->shape.kernel_count && !walk->reads_of_frame;
	struct memory_read read = {
		.pid = walk->walker.tid,
		.address = address,
		.size = is_first ? MIN(walk->context.stack_bytes + 256, FIRST_READ_BYTES)
				 : LATER_READ_BYTES,
	};

	held_copy_clear(&walk->copy);
	if (!process_may_read(process)) {
		userspace_walk_give_up(walk, WALK_UNREADABLE, &frame);
		return;
	}
	if (!userspace_walks_may_read(walks)) {
		walk->state = USERSPACE_WALK_IN_LINE;
		return;
	}
	if (backoff_has_failed(&process->retry) && !walk->has_stack)
		userspace_walk_use_frames(walk, WALK_UNREADABLE);
	walks->copied_bytes += read.size;
	walk->reads_of_frame++;
	userspace_walk_begin_read(walk);
	add_read(walk, &read);
}
