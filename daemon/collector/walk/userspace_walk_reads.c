/* The jobs that read a sleeping thread's memory: its stack, and then its Python frames. */
#include <errno.h>

#include "base/memory.h"
#include "collector/runtimes/python/python.h"
#include "collector/runtimes/python/python_reading.h"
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

struct python_job {
	struct job job;
	struct userspace_walk *walk;
	struct reader *reader;
	struct python_request request;
	struct buffer reading;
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

/* Returns whether what was read is of the wait that the walk is for. Every notice of a resume from
 * before the read ended has been replayed by now. */
static bool end_read(struct userspace_walk *walk, int result)
{
	struct userspace_walks *walks = walk->walks;

	walk->is_reading = false;
	/* A thread that is gone says nothing about the rest of its process. */
	if (result != -ESRCH)
		processes_note_read(walks->loader->processes, walk->walker.process, result);
	return !walk->is_finished && result == 0 && walk->dropped_records == walks->dropped_records;
}

static void take_read(struct userspace_walk *walk, struct memory_read *read, int result)
{
	walk->walks->copied_bytes -= read->size;
	if (end_read(walk, result))
		held_copy_set(&walk->copy,
			      (struct stack_copy){ read->address, take_ptr(read->bytes.data),
						   read->bytes.size });
	else if (!walk->is_finished)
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
	walk->awaits_turn = !userspace_walks_may_read(walks);
	if (walk->awaits_turn)
		return;
	if (backoff_has_failed(&process->retry) && !walk->has_stack)
		userspace_walk_pay_with_frames(walk, WALK_UNREADABLE);
	walks->copied_bytes += read.size;
	walk->reads_of_frame++;
	walk->is_reading = true;
	walk->holds++;
	add_read(walk, &read);
}

static int read_python(struct job *base)
{
	struct python_job *job = (struct python_job *)base;
	const struct walker *walker = &job->walk->walker;

	if (walker->process->is_stuck)
		return -EBUSY;

	int r = reader_inspect(job->reader, walker->tid, python_reading_take, &job->request,
			       sizeof(job->request), &job->reading);

	if (r == -ETIMEDOUT)
		walker->process->is_stuck = true;
	return r;
}

/* A sleeper's stack is taken once, however long it waits. So while there is no room for that or
 * for its names, the walk tries again after each sweep, unless memory is too short even to wait.
 * Returns whether it has finished. */
static bool finish_if_room(struct userspace_walk *walk, enum walk_end end, bool lacks_room)
{
	userspace_walk_pay_with_frames(walk, end);
	if ((lacks_room || !walk->stack) && memory_room_bytes() > memory_limit_bytes() / 8) {
		userspace_walk_give_up(walk, end, NULL);
		return false;
	}
	userspace_walk_finish(walk, end);
	return true;
}

/* Puts the Python frames before the native ones, as the kernel does. */
static void finish_with_python_frames(struct userspace_walk *walk, const struct buffer *reading)
{
	__u64 python[PYTHON_MAX_FRAMES];
	bool lacks_room;
	size_t count = python_reading_unpack(reading, &walk->walks->runtimes->python_sites, python,
					     &lacks_room);
	frame_list native = walk->frames;
	size_t at = walk->shape.kernel_count;
	size_t kept = MIN(native.count - at, MAX_USER_FRAMES - count);
	enum walk_end end = kept < native.count - at ? WALK_TOO_DEEP : walk->native_end;

	walk->frames = (frame_list){ 0 };

	__u64 *all = array_extend(&walk->frames, at + count + kept);

	memcpy(all, native.items, at * sizeof(*all));
	memcpy(all + at, python, count * sizeof(*all));
	memcpy(all + at + count, native.items + at, kept * sizeof(*all));
	if (finish_if_room(walk, end, lacks_room)) {
		array_free(&native);
	} else {
		array_free(&walk->frames);
		walk->frames = native;
	}
}

static void python_read(struct job *base, int result)
{
	auto_free struct python_job *job = (struct python_job *)base;
	struct userspace_walk *walk = job->walk;

	if (end_read(walk, result))
		finish_with_python_frames(walk, &job->reading);
	else if (!walk->is_finished)
		userspace_walk_give_up(walk, walk->native_end, NULL);
	buffer_clear(&job->reading);
	userspace_walk_release(walk);
}

void userspace_walk_conclude(struct userspace_walk *walk, enum walk_end end)
{
	struct processes *processes = walk->walks->loader->processes;
	struct python_job job = {
		.job = { .run = read_python, .done = python_read },
		.walk = walk,
		.reader = processes->reader,
		.request = { .thread_pointer = walk->context.thread_pointer,
			     .futex = walk->futex,
			     .process_id = walk->walker.process->key.pid },
	};

	if (!walk->is_sleeper) {
		userspace_walk_finish(walk, end);
		return;
	}
	walk->native_end = end;
	if (!python_find_process(walk->space, walk->walker.process, &job.request.process)) {
		finish_if_room(walk, end, false);
		return;
	}
	if (!process_may_read(walk->walker.process)) {
		userspace_walk_give_up(walk, end, NULL);
		return;
	}
	held_copy_clear(&walk->copy);
	walk->is_reading = true;
	walk->holds++;
	jobs_submit(processes->jobs, xmemdup(&job, sizeof(job)));
}
