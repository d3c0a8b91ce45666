#include "collector/runtimes/jit/jit.h"

#include <errno.h>
#include <fnmatch.h>

#include "abi/stack.h"
#include "base/log.h"
#include "base/memory.h"
#include "collector/runtimes/jit/epochs.h"
#include "collector/runtimes/jit/jit_source.h"

#define NAMES_PATIENCE_NS (3 * NS_PER_S)

struct named_frame {
	struct object_line line;              /* its strings are atoms, or NULL */
	bool is_wanted, is_wanted_by_sleeper; /* since the latest flush */
	/* A thread has been waiting in it since an earlier window, so its code has not been
	 * replaced. It keeps its name even if the file no longer tells, or is no longer believed.
	 */
	bool is_occupied;
	bool is_final;
	uint64_t asked_at_bytes; /* the file's size then */
};

struct jit {
	struct job job;
	struct runtime_process *process;
	struct jit_source source;
	struct code_answers answers;
	bool is_working, is_flush_owed, is_closed;
	bool keeps_frame_pointers; /* the source's, which belongs to the job */
	uint64_t awaited_until_ns;
	size_t charged_bytes;

	struct origin *dump;
	uint64_t dump_address;
	pid_t own_pid; /* 0 until a job has found it out */
	struct backoff search;
	bool has_searched_after_end, has_asked_for_cut;

	epoch_list epochs;
	uint64_t size_bytes;
	unsigned versions;
	struct map frames;
};

static struct jit *jit_of(const struct runtime_process *process)
{
	return ((const struct jit_process *)process)->jit;
}

bool jit_maps_file(const struct mapping *mapping, const char *pattern)
{
	return mapping->origin && fnmatch(pattern, basename(mapping->origin->path), 0) == 0;
}

static void note_size(struct jit *jit, uint64_t size_bytes, uint64_t now_ns)
{
	struct process *process = jit->process->process;

	jit->size_bytes = size_bytes;
	if (jit->versions == jit->source.log.versions)
		epochs_note_size(&jit->epochs, size_bytes, now_ns);
	else
		epochs_note_version(&jit->epochs, size_bytes, now_ns);
	jit->versions = jit->source.log.versions;
	if (process->code_epoch == epochs_open(&jit->epochs)->number)
		return;
	process->code_epoch = epochs_open(&jit->epochs)->number;
	processes_note_change(jit->process->runtimes->loader->processes, process);
}

/* Returns whether the file's size is known to be jit->size_bytes. */
static bool poll_size(struct jit *jit, uint64_t now_ns)
{
	const struct jit_source *source = &jit->source;
	struct file_stamp stamp;

	if (source->file.fd < 0 || !source->file.is_local || source->log.is_snapshot ||
	    file_stamp_read(source->file.fd, &stamp) < 0)
		return false;
	note_size(jit, stamp.size_bytes, now_ns);
	return true;
}

static void forget_name(struct named_frame *frame)
{
	atom_drop(frame->line.name);
	atom_drop(frame->line.file);
	frame->line = (struct object_line){ 0 };
}

static void close_files(struct jit *jit)
{
	files_close_later(jit->process->runtimes->loader->files, take_fd(&jit->source.file.fd),
			  take_fd(&jit->source.tmp.fd));
}

static void charge(struct jit *jit)
{
	size_t bytes = code_index_size_bytes(&jit->source.log.index) + map_size_bytes(&jit->frames);

	jit->process->runtimes->used_bytes += bytes - jit->charged_bytes;
	jit->charged_bytes = bytes;
}

static void take_answers(struct jit *jit)
{
	struct atoms *atoms = jit->process->runtimes->loader->processes->atoms;

	array_foreach(question, &jit->answers.questions) {
		struct named_frame *frame = map_get(&jit->frames, &question->frame);

		if (frame && (question->line || question->is_in_doubt))
			forget_name(frame);
		if (!frame || !question->line)
			continue;
		frame->line = *question->line;
		frame->line.name = frame->line.system_name = atom_get(atoms, frame->line.name);
		frame->line.file = atom_get(atoms, frame->line.file);
	}
	code_answers_clear(&jit->answers);
}

static int answer(struct job *job)
{
	struct jit *jit = (struct jit *)job;

	return jit_source_answer(&jit->source, &jit->answers);
}

/* A forked child has its parent's jitdump mapped, whose later records are not about its code. */
static void disown_foreign_dump(struct jit *jit)
{
	jit->own_pid = jit->source.tmp.own_pid;
	if (!jit->dump || jit_source_is_dump_of(jit->dump->path, jit->own_pid))
		return;
	origin_drop(take_ptr(jit->dump));
	free(take_ptr(jit->source.dump_path));
	if (jit->process->process->space)
		jit_notice(jit->process);
}

static void ask_for_names(struct jit *jit);

static void answered(struct job *job, int result)
{
	struct jit *jit = (struct jit *)job;
	const struct code_log *log = &jit->source.log;
	uint64_t now_ns = clock_now_ns();

	jit->is_working = false;
	jit->keeps_frame_pointers = jit->source.keeps_frame_pointers;
	take_answers(jit);
	charge(jit);
	if (result == -ECANCELED)
		return;
	if (result < 0 && !backoff_is_waiting(&jit->search))
		log_debug("process %d: cannot read a perf map or a jitdump of its own: %s",
			  jit->source.pid, strerror(-result));
	if (result < 0)
		backoff_fail(&jit->search);
	disown_foreign_dump(jit);
	/* What a process had replaced before it was first sampled is not in doubt. */
	if (!backoff_has_failed(&jit->search) && !jit->size_bytes && jit->epochs.count == 1)
		jit->size_bytes = epochs_open(&jit->epochs)->from_bytes = log->status.size_bytes;
	if (log->versions != jit->versions || (!poll_size(jit, now_ns) && !log->is_snapshot))
		note_size(jit, log->status.size_bytes, now_ns);
	if (jit->is_flush_owed)
		ask_for_names(jit);
	if (!jit->is_working)
		jit->awaited_until_ns = 0;
}

static void start_job(struct jit *jit)
{
	const struct runtimes *runtimes = jit->process->runtimes;
	const struct process *process = jit->process->process;
	struct jit_source *source = &jit->source;
	size_t allowed_bytes = memory_allowance(runtimes->limit_bytes);
	size_t free_bytes = allowed_bytes - MIN(runtimes->used_bytes, allowed_bytes);

	source->has_ended = process->ended_ns;
	source->ended_unix_ns =
		process->ended_ns && !process->may_return ? clock_to_unix_ns(process->ended_ns) : 0;
	/* It leaves room for the next process, and for a job on another thread. */
	source->log.limit_bytes = code_index_size_bytes(&source->log.index) + free_bytes / 2;
	if (jit->dump && !source->dump_path) {
		source->dump_path = xstrdup(jit->dump->path);
		source->dump = (struct open_request){ source->pid, jit->dump_address,
						      jit->dump->device, jit->dump->inode, 0 };
		source->is_doubted = true;
	}
	jit->is_working = true;
	jobs_submit(runtimes->jobs, &jit->job);
}

static void ask_for_names(struct jit *jit)
{
	bool is_size_known = poll_size(jit, clock_now_ns());

	jit->is_flush_owed = false;
	map_foreach(struct named_frame, frame, &jit->frames) {
		uint64_t key = *(const uint64_t *)map_key(&jit->frames, frame);

		if (frame->line.name &&
		    (frame->is_final ||
		     (is_size_known && frame->asked_at_bytes == jit->size_bytes)))
			continue;
		if (!frame->is_occupied)
			forget_name(frame);
		frame->is_final = frame_generated(epochs_open(&jit->epochs)->number, key) != key;
		frame->asked_at_bytes = jit->size_bytes;
		array_push(&jit->answers.questions, epochs_make_question(&jit->epochs, key));
	}
	if (jit->answers.questions.count)
		start_job(jit);
}

void jit_notice(struct runtime_process *process)
{
	struct jit *jit = jit_of(process);

	array_foreach(mapping, &process->process->space->mappings) {
		if (!jit->dump && mapping->origin &&
		    jit_source_is_dump_of(mapping->origin->path, jit->own_pid)) {
			jit->dump = origin_hold(mapping->origin);
			jit->dump_address = mapping->start;
			jit->search.until_ns = 0;
		}
	}
}

void jit_attach(struct runtime_process *process, const struct mapping *mapping)
{
	const struct jit_runtime *runtime = (const struct jit_runtime *)process->runtime;
	const struct runtimes *runtimes = process->runtimes;
	struct jit *jit = xcalloc(1, sizeof(*jit));

	(void)mapping;
	*jit = (struct jit){
		.job = { .run = answer, .done = answered },
		.process = process,
		.source = { .runtime = runtime,
			    .reader = runtimes->loader->processes->reader,
			    .spawner = runtimes->spawner,
			    .pid = (pid_t)process->process->key.pid,
			    .may_refresh = runtime->refresh && runtimes->may_attach,
			    .began_unix_ns = process->process->exec_ns
						     ? clock_to_unix_ns(process->process->exec_ns)
						     : 0,
			    .tmp.fd = -1,
			    .file.fd = -1,
			    .log = { .dialect = &runtime->dialect,
				     .is_snapshot = runtime->refresh },
			    .attached_ns = clock_now_ns() },
		.frames = MAP_OF(uint64_t, struct named_frame),
	};
	epochs_init(&jit->epochs, process->process->code_epoch);
	((struct jit_process *)process)->jit = jit;
	jit_notice(process);
	start_job(jit);
}

void jit_detach(struct runtime_process *process)
{
	struct jit *jit = jit_of(process);

	map_foreach(struct named_frame, frame, &jit->frames)
		forget_name(frame);
	map_clear(&jit->frames);
	code_log_clear(&jit->source.log);
	charge(jit);
	close_files(jit);
	origin_drop(jit->dump);
	array_free(&jit->epochs);
	free(jit->source.dump_path);
	free(jit);
}

bool jit_is_working(const struct runtime_process *process)
{
	return jit_of(process)->is_working;
}

/* The file of a process that has ended is kept for its last window. If that may be in the way of
 * an unmount, the window is cut early. */
static void tidy_after_end(struct jit *jit)
{
	struct runtimes *runtimes = jit->process->runtimes;
	const struct opened_file *file = &jit->source.file;

	if (file->fd < 0 && !jit->has_searched_after_end) {
		jit->has_searched_after_end = true;
		start_job(jit);
	} else if (file->fd < 0 || runtimes->flushed_until_ns > jit->process->process->ended_ns) {
		jit->is_closed = true;
		close_files(jit);
	} else if (!jit->has_asked_for_cut) {
		jit->has_asked_for_cut = true;
		runtimes->wants_cut |=
			file->stamp.id.mount_id != runtimes->loader->files->own_root.mount_id;
	}
}

void jit_tidy(struct runtime_process *process, uint64_t now_ns)
{
	struct jit *jit = jit_of(process);
	const struct jit_source *source = &jit->source;

	jit->is_closed &= process->process->ended_ns != 0;
	if (jit->is_working || jit->is_closed)
		return;
	poll_size(jit, now_ns);
	if (process->process->ended_ns)
		tidy_after_end(jit);
	else if ((source->file.fd < 0 || (jit->dump && !source->dump_path)) &&
		 !backoff_is_waiting(&jit->search))
		start_job(jit);
}

void jit_want(struct runtime_process *process, uint64_t frame, bool is_occupied)
{
	struct named_frame *named = map_put(&jit_of(process)->frames, &frame, NULL);

	named->is_wanted = true;
	named->is_wanted_by_sleeper |= is_occupied;
}

void jit_flush(struct runtime_process *process)
{
	struct jit *jit = jit_of(process);

	map_foreach(struct named_frame, frame, &jit->frames) {
		if (!frame->is_wanted) {
			forget_name(frame);
			map_remove(&jit->frames, map_key(&jit->frames, frame));
		}
		frame->is_occupied = frame->is_wanted_by_sleeper;
		frame->is_wanted = frame->is_wanted_by_sleeper = false;
	}
	map_shrink(&jit->frames);
	if (jit->is_closed)
		return;

	/* A job that has outlasted one window must not hold up the next. */
	bool is_late = jit->awaited_until_ns;

	jit->is_flush_owed = jit->frames.count;
	if (!jit->is_working)
		ask_for_names(jit);
	if (jit->is_working && jit->frames.count && !is_late)
		jit->awaited_until_ns = clock_now_ns() + NAMES_PATIENCE_NS;
}

bool jit_is_busy(const struct runtime_process *process)
{
	return clock_now_ns() < jit_of(process)->awaited_until_ns;
}

const struct object_line *jit_name(struct runtime_process *process, uint64_t frame)
{
	const struct jit *jit = jit_of(process);
	const struct named_frame *named = map_get(&jit->frames, &frame);

	if (!named || !named->line.name)
		return NULL;
	/* Unless it has been checked for this window, a name may be that of earlier code. */
	return named->is_final || named->is_occupied || !jit->is_flush_owed ? &named->line : NULL;
}

/* Code that keeps no frame pointer leaves that of some outer frame in the register, so a walk goes
 * on from there and looks whole. A stack without names misleads nobody, and gets other advice. */
void jit_trim(struct runtime_process *process, struct stack *stack)
{
	const struct jit_runtime *runtime = (const struct jit_runtime *)process->runtime;
	size_t count = stack_frame_count(&stack->shape), kept = count;
	bool has_name = false;

	if (!runtime->needs_flag || jit_of(process)->keeps_frame_pointers)
		return;
	for (size_t i = stack->shape.kernel_count; i < count; i++) {
		if (!frame_is_runtime(stack->frames[i]) || stack->frames[i] & FRAME_READ_BIT)
			continue;

		const struct object_line *line = jit_name(process, stack->frames[i]);

		has_name |= line != NULL;
		if (!line || runtime->needs_flag(line->name))
			kept = MIN(kept, i + 1);
	}
	if (has_name && kept < count) {
		stack->shape.user_count = kept - stack->shape.kernel_count;
		stack->shape.end = WALK_NO_RULE;
	}
}
