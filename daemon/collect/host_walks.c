#include "collect/host_walks.h"

#include <errno.h>

#include "collect/held_copy.h"
#include "runtime/python.h"
#include "runtime/python_reading.h"

enum {
	FIRST_READ_BYTES = 16 << 10,
	LATER_READ_BYTES = 64 << 10,
	/* One step reads three saved registers and, in a realigned frame, its CFA. */
	MAX_READS_A_FRAME = 4,
};

struct credit {
	struct window *window;
	struct sample_key key;
	struct weights weights;
	struct known_stack **slot; /* if set, only the stack is owed */
};

struct host_walk {
	struct host_walks *walks;
	unsigned holds;
	struct walker walker;
	struct space *space;
	struct user_context context;
	uint32_t code_epoch;
	struct stack_shape shape;
	ARRAY(__u64) frames;
	struct held_copy copy;

	bool is_sleeper, is_reading;
	bool is_parked; /* a sleeper's walk that has failed, until the next sweep */
	bool is_finished, has_hurried;
	unsigned reads_of_frame;
	uint64_t dropped_records;
	uint64_t futex; /* python_futex() of a sleeper */

	/* Once it has one, final or for the time being, weights do not wait. */
	bool has_stack;
	struct known_stack *stack;
	ARRAY(struct credit) credits;
};

struct read_job {
	struct job job;
	struct host_walk *walk;
	struct reader *reader;
	uint64_t address;
	size_t size;
	struct buffer bytes;
};

struct python_job {
	struct job job;
	struct host_walk *walk;
	struct reader *reader;
	struct python_request request;
	enum walk_end end;
	struct buffer reading;
};

static void grant(struct host_walk *walk, const struct credit *credit)
{
	if (!walk->has_stack) {
		array_push(&walk->credits, *credit);
		credit->window->owed_credits++;
	} else if (credit->slot) {
		*credit->slot = known_stack_hold(walk->stack);
	} else {
		window_add(credit->window, &credit->key, walk->stack, walk->walker.image,
			   &credit->weights);
	}
}

static void pay_credits(struct host_walk *walk, struct known_stack *stack)
{
	known_stack_drop(walk->stack);
	walk->stack = known_stack_hold(stack);
	walk->has_stack = true;
	array_foreach(credit, &walk->credits) {
		credit->window->owed_credits--;
		grant(walk, credit);
	}
	array_free(&walk->credits);
}

static void pay_with_frames(struct host_walk *walk, enum walk_end end)
{
	walk->shape.user_count = walk->frames.count - walk->shape.kernel_count;
	walk->shape.end = end;
	pay_credits(walk, stacks_add(walk->walks->stacks, &walk->shape, walk->frames.items));
}

static void release(struct host_walk *walk)
{
	if (--walk->holds)
		return;
	known_stack_drop(walk->stack);
	image_drop(walk->walker.image);
	free(walk);
}

static void stop(struct host_walk *walk)
{
	walk->is_finished = true;
	held_copy_clear(&walk->copy);
	array_free(&walk->frames);
	space_drop(take_ptr(walk->space));
	image_end_walk(walk->walker.image);
}

static void want_in_kernel(struct host_walk *walk)
{
	walk->walker.image->is_wanted_in_kernel = true;
	images_note_change(walk->walks->loader->images, walk->walker.image);
}

/* Only the kernel can take the Python frames of a thread that runs, so it is told of an interpreter
 * at once: before the tables are there, and before a sleeper wakes. */
static void hurry_python(struct host_walk *walk, const struct mapping *mapping)
{
	const struct image *image = walk->walker.image;
	const struct module *module =
		mapping && mapping->origin ? loader_known_module(mapping->origin, image) : NULL;

	if (module && module->python && !image->published.python_at && !walk->has_hurried) {
		walk->has_hurried = true;
		want_in_kernel(walk);
	}
}

static void finish(struct host_walk *walk, enum walk_end end)
{
	pay_with_frames(walk, end);
	walk->walks->ends[end]++;
	/* The thread runs, so from now on the kernel should get as far by itself. */
	if (!walk->is_sleeper)
		want_in_kernel(walk);
	stop(walk);
}

/* Something is not to be had for now. @frame is the one that the walk has come to, if known. */
static void give_up(struct host_walk *walk, enum walk_end end, const uint64_t *frame)
{
	if (frame)
		array_push(&walk->frames, *frame);
	if (!walk->is_sleeper) {
		finish(walk, end);
		return;
	}
	pay_with_frames(walk, end);
	walk->frames.count -= frame != NULL;
	walk->is_parked = true;
	held_copy_clear(&walk->copy);
}

static int read_stack(struct job *base)
{
	struct read_job *job = (struct read_job *)base;
	const struct walker *walker = &job->walk->walker;

	if (walker->image->is_stuck)
		return -EBUSY;

	int r = reader_read(job->reader, walker->tid, job->address, job->size, &job->bytes);

	if (r == -ETIMEDOUT)
		walker->image->is_stuck = true;
	return r;
}

/* Returns whether what was read is of the wait that the walk is for. Every notice of a resume from
 * before the read ended has been replayed by now. */
static bool end_read(struct host_walk *walk, int result)
{
	struct host_walks *walks = walk->walks;

	walk->is_reading = false;
	/* A thread that is gone says nothing about the rest of its process. */
	if (result != -ESRCH)
		images_note_read(walks->loader->images, walk->walker.image, result);
	return !walk->is_finished && result == 0 && walk->dropped_records == walks->dropped_records;
}

static void stack_read(struct job *base, int result)
{
	auto_free struct read_job *job = (struct read_job *)base;
	struct host_walk *walk = job->walk;

	walk->walks->copied_bytes -= job->size;
	if (end_read(walk, result))
		held_copy_set(&walk->copy,
			      (struct stack_copy){ job->address, take_ptr(job->bytes.data),
						   job->bytes.size });
	else if (!walk->is_finished)
		give_up(walk, WALK_UNREADABLE, NULL);
	buffer_clear(&job->bytes);
	release(walk);
}

static void start_read(struct host_walk *walk, uint64_t address, uint64_t frame)
{
	struct host_walks *walks = walk->walks;
	struct images *images = walks->loader->images;
	struct image *image = walk->walker.image;
	bool is_first = walk->frames.count == walk->shape.kernel_count && !walk->reads_of_frame;
	struct read_job job = {
		.job = { .run = read_stack, .done = stack_read },
		.walk = walk,
		.reader = images->reader,
		.address = address,
		.size = is_first ? MIN(walk->context.stack_bytes + 256, FIRST_READ_BYTES)
				 : LATER_READ_BYTES,
	};

	held_copy_clear(&walk->copy);
	if (!image_may_read(image)) {
		give_up(walk, WALK_UNREADABLE, &frame);
		return;
	}
	/* Sleepers can take turns, and leave the rest of the room to snapshots, which cannot. */
	if (walks->copied_bytes > walks->limit_bytes / 4)
		return;
	if (backoff_has_failed(&image->retry) && !walk->has_stack)
		pay_with_frames(walk, WALK_UNREADABLE);
	walks->copied_bytes += job.size;
	walk->reads_of_frame++;
	walk->is_reading = true;
	walk->holds++;
	jobs_submit(images->jobs, xmemdup(&job, sizeof(job)));
}

static int read_python(struct job *base)
{
	struct python_job *job = (struct python_job *)base;
	const struct walker *walker = &job->walk->walker;

	if (walker->image->is_stuck)
		return -EBUSY;

	int r = reader_inspect(job->reader, walker->tid, python_reading_take, &job->request,
			       sizeof(job->request), &job->reading);

	if (r == -ETIMEDOUT)
		walker->image->is_stuck = true;
	return r;
}

/* Puts the Python frames before the native ones, as the kernel does. Returns how the walk ends. */
static enum walk_end add_python_frames(struct host_walk *walk, const struct python_job *job)
{
	__u64 frames[PYTHON_MAX_FRAMES];
	size_t count =
		python_reading_unpack(&job->reading, &walk->walks->runtimes->python_sites, frames);
	size_t at = walk->shape.kernel_count, native_count = walk->frames.count - at;

	array_extend(&walk->frames, count);
	memmove(walk->frames.items + at + count, walk->frames.items + at,
		native_count * sizeof(*frames));
	memcpy(walk->frames.items + at, frames, count * sizeof(*frames));
	if (count + native_count <= MAX_USER_FRAMES)
		return job->end;
	walk->frames.count = at + MAX_USER_FRAMES;
	return WALK_TOO_DEEP;
}

static void python_read(struct job *base, int result)
{
	auto_free struct python_job *job = (struct python_job *)base;
	struct host_walk *walk = job->walk;

	if (end_read(walk, result))
		finish(walk, add_python_frames(walk, job));
	else if (!walk->is_finished)
		finish(walk, job->end);
	buffer_clear(&job->reading);
	release(walk);
}

/* The native walk has ended. The kernel has read no memory of a sleeper, so Python's is next. */
static void conclude(struct host_walk *walk, enum walk_end end)
{
	struct images *images = walk->walks->loader->images;
	struct python_job job = {
		.job = { .run = read_python, .done = python_read },
		.walk = walk,
		.reader = images->reader,
		.request = { .thread_pointer = walk->context.thread_pointer, .futex = walk->futex },
		.end = end,
	};

	if (!walk->is_sleeper ||
	    !python_find_process(walk->space, walk->walker.image, &job.request.process)) {
		finish(walk, end);
		return;
	}
	held_copy_clear(&walk->copy);
	walk->is_reading = true;
	walk->holds++;
	jobs_submit(images->jobs, xmemdup(&job, sizeof(job)));
}

/* Returns whether the walk can go on at once. */
static bool step(struct host_walk *walk)
{
	struct walk *state = &walk->context.walk;
	uint64_t pc = walk_lookup_pc(state), frame = frame_generated(walk->code_epoch, pc), missing;
	const struct mapping *mapping = space_find(walk->space, pc);
	struct unwind_rule rule = { 0 };

	if (!mapping) {
		walk->walker.image->wants_scan |= !state->is_guessed;
		conclude(walk, state->is_guessed ? WALK_NO_RULE : WALK_NO_MAPPING);
		return false;
	}
	if (mapping->origin) {
		struct module *module;
		enum readiness readiness =
			loader_need_table(walk->walks->loader, &walk->walker, mapping, &module);

		hurry_python(walk, mapping);
		if (readiness == IS_COMING)
			return false;
		frame = pc + loader_frame_bias(mapping, module);
		if (readiness == IS_UNAVAILABLE) {
			give_up(walk, WALK_NOT_LOADED, &frame);
			return false;
		}
		rule = unwinder_find_rule(&module->table, frame & FRAME_OFFSET_MASK);
	}

	enum walk_end end = unwinder_step(state, &rule, held_copy_get(&walk->copy), &missing);

	if (missing && walk->is_sleeper && walk->reads_of_frame < MAX_READS_A_FRAME) {
		start_read(walk, missing, frame);
		return false;
	}
	walk->reads_of_frame = 0;
	array_push(&walk->frames, frame);
	if (end == WALK_GOES_ON && walk->frames.count - walk->shape.kernel_count == MAX_USER_FRAMES)
		end = WALK_TOO_DEEP;
	if (end != WALK_GOES_ON)
		conclude(walk, end);
	return end == WALK_GOES_ON;
}

static void advance(struct host_walk *walk)
{
	struct loader *loader = walk->walks->loader;
	struct image *image = walk->walker.image;

	if (walk->is_finished || walk->is_reading || walk->is_parked)
		return;
	if (!walk->space) {
		enum readiness readiness =
			images_need_space(loader->images, image, walk->walker.tid);

		if (readiness == IS_UNAVAILABLE)
			give_up(walk, WALK_NOT_LOADED, NULL);
		if (readiness != IS_READY)
			return;
		walk->space = space_hold(image->space);
		runtimes_examine(walk->walks->runtimes, image);
	}
	if (loader_need_build_id(loader, &walk->walker, walk->space) == IS_COMING)
		return;
	hurry_python(walk, space_find(walk->space, image->exe_address));
	while (step(walk))
		continue;
}

static void advance_or_pack(struct host_walk *walk)
{
	advance(walk);
	if (walk->walks->copied_bytes > walk->walks->limit_bytes / 8)
		held_copy_pack(&walk->copy);
}

static struct host_walk *create(struct host_walks *walks, struct image *image, uint32_t tid,
				const struct user_context *context, const struct stack_shape *shape,
				const __u64 *frames)
{
	struct host_walk *walk = xcalloc(1, sizeof(*walk));
	size_t count = stack_frame_count(shape);

	*walk = (struct host_walk){ .walks = walks,
				    .holds = 1,
				    .walker = { image_hold(image), (pid_t)tid, context->root_id },
				    .context = *context,
				    .code_epoch = image->code_epoch,
				    .shape = *shape,
				    .copy.account_bytes = &walks->copied_bytes,
				    .dropped_records = walks->dropped_records };
	memcpy(array_extend(&walk->frames, count), frames, count * sizeof(*frames));
	image_begin_walk(image);
	return walk;
}

static struct host_walk *keep_if_pending(struct host_walk *walk)
{
	if (!walk->is_finished) {
		walk->holds++;
		array_push(&walk->walks->pending, walk);
	}
	return walk;
}

struct host_walk *host_walk_from_snapshot(struct host_walks *walks, struct image *image,
					  const struct snapshot_record *record)
{
	const __u64 *frames = (const __u64 *)(record + 1);
	const char *bytes = (const char *)(frames + stack_frame_count(&record->shape));
	size_t size = (const char *)record + record->header.size_bytes - bytes;
	struct host_walk *walk =
		create(walks, image, record->key.tid, &record->context, &record->shape, frames);

	held_copy_set(&walk->copy,
		      (struct stack_copy){ record->address, xmemdup(bytes, size), size });
	advance_or_pack(walk);
	if (!walk->is_finished && walks->copied_bytes > walks->limit_bytes)
		finish(walk, WALK_NOT_LOADED);
	return keep_if_pending(walk);
}

struct host_walk *host_walk_from_sleeper(struct host_walks *walks, struct image *image,
					 const struct swept_record *record)
{
	struct host_walk *walk = create(walks, image, record->key.tid, &record->context,
					&record->shape, record->frames);

	walk->is_sleeper = true;
	walk->futex = python_futex(&record->context.walk);
	if (record->shape.end != WALK_GOES_ON)
		finish(walk, record->shape.end);
	return keep_if_pending(walk);
}

struct host_walk *host_walk_hold(struct host_walk *walk)
{
	if (walk)
		walk->holds++;
	return walk;
}

void host_walk_drop(struct host_walk *walk)
{
	if (!walk)
		return;
	if (walk->is_sleeper && !walk->is_finished)
		finish(walk, WALK_UNREADABLE);
	release(walk);
}

void host_walk_credit(struct host_walk *walk, struct window *window, const struct sample_key *key,
		      const struct weights *weights)
{
	grant(walk, &(struct credit){ window, *key, *weights, NULL });
}

bool host_walk_lend(struct host_walk *walk, struct window *window, struct known_stack **slot)
{
	grant(walk, &(struct credit){ .window = window, .slot = slot });
	return walk->has_stack;
}

void host_walk_confirm(struct host_walk *walk)
{
	if (!walk->is_parked)
		return;
	walk->is_parked = false;
	walk->reads_of_frame = 0;
	walk->dropped_records = walk->walks->dropped_records;
}

void host_walk_supersede(struct host_walk *walk, struct known_stack *stack,
			 struct host_walk *successor)
{
	if (walk->is_finished)
		return;
	if (successor) {
		array_foreach(credit, &walk->credits) {
			grant(successor, credit);
			credit->window->owed_credits--;
		}
		array_free(&walk->credits);
	}
	pay_credits(walk, stack);
	stop(walk);
}

void host_walks_advance(struct host_walks *walks)
{
	size_t kept = 0;

	array_foreach(walk, &walks->pending) {
		advance_or_pack(*walk);
		if ((*walk)->is_finished)
			release(*walk);
		else
			walks->pending.items[kept++] = *walk;
	}
	walks->pending.count = kept;
	if (!kept)
		array_free(&walks->pending);
}

void host_walks_settle(struct host_walks *walks, struct window *window)
{
	array_foreach(walk, &walks->pending) {
		bool is_owing = false;

		array_foreach(credit, &(*walk)->credits)
			is_owing |= credit->window == window;
		if (is_owing)
			pay_with_frames(*walk, WALK_NOT_LOADED);
	}
}

void host_walks_clear(struct host_walks *walks)
{
	array_foreach(walk, &walks->pending) {
		host_walk_supersede(*walk, NULL, NULL);
		release(*walk);
	}
	array_free(&walks->pending);
}
