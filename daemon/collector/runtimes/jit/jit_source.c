#include "collector/runtimes/jit/jit_source.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/log.h"

/* Nothing says that code in a snapshot has been replaced since. It is asked for again at the first
 * age, and no longer believed at the second. */
#define SNAPSHOT_DUE_NS (60 * NS_PER_S)
#define SNAPSHOT_VOID_NS (300 * NS_PER_S)
/* Files are stamped by a clock that lags by up to a tick. */
#define STAMP_SLACK_NS (10 * NS_PER_MS)
#define LONGEST_WRITE_NS (50 * NS_PER_MS)
#define MIN_REFRESH_GAP_NS (NS_PER_S / 2)
#define SETTLED_REFRESH_GAP_NS (30 * NS_PER_S)

static int open_perf_map(struct jit_source *source, struct opened_file *file)
{
	return source->tmp.fd < 0 ? -ENOENT
				  : reader_open_perf_map(source->reader, &source->tmp, file);
}

bool jit_source_is_dump_of(const char *path, pid_t own_pid)
{
	const char *name = basename(path);

	return fnmatch("jit-*.dump", name, 0) == 0 &&
	       (!own_pid || strtol(name + strlen("jit-"), NULL, 10) == own_pid);
}

static int open_jitdump(struct jit_source *source, struct opened_file *file)
{
	struct open_request by_path = { getpid(), 0, source->dump.device, source->dump.inode,
					UINT64_MAX };
	int r = source->dump_path && jit_source_is_dump_of(source->dump_path, source->tmp.own_pid)
			? reader_open(source->reader, source->has_ended ? &by_path : &source->dump,
				      source->dump_path, file)
			: -ENOENT;

	fd_close(&file->root_fd);
	return r;
}

static int ask_file(struct jit_source *source, int fd, const struct code_format *format,
		    struct code_answers *answers)
{
	struct code_owner owner = {
		.uid = source->tmp.uid,
		.from_unix_ns = source->began_unix_ns - STAMP_SLACK_NS,
		.until_unix_ns =
			source->ended_unix_ns ? source->ended_unix_ns + STAMP_SLACK_NS : UINT64_MAX,
	};

	return code_log_answer(&source->log, source->spawner, fd, format, &owner, answers);
}

/* Takes the first file that is the process's own. */
static int find_and_ask(struct jit_source *source, struct code_answers *answers)
{
	static const struct {
		const struct code_format *format;
		int (*open)(struct jit_source *, struct opened_file *);
	} kinds[] = { { &perf_map_format, open_perf_map }, { &jitdump_format, open_jitdump } };

	/* Each time, since the process may have changed its user or its root. */
	if (!source->has_ended)
		reader_open_tmp(source->reader, source->pid, &source->tmp);
	/* Only once, since the clock may be set. */
	source->began_unix_ns = source->began_unix_ns ?: source->tmp.started_unix_ns;
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		__auto_type kind =
			&kinds[i ^ (source->runtime->prefers_jitdump && !source->is_dump_broken)];
		struct opened_file file = { .fd = -1, .root_fd = -1 };
		int r = kind->open(source, &file);

		if (r == 0 && (r = ask_file(source, file.fd, kind->format, answers)) != -EPERM) {
			fd_close(&source->file.fd);
			source->file = file;
			source->format = kind->format;
			return r;
		}
		fd_close(&file.fd);
	}
	return -ENOENT;
}

static int ask(struct jit_source *source, struct code_answers *answers)
{
	int r = source->file.fd < 0 || source->is_doubted ? find_and_ask(source, answers) : -ENOENT;

	if (r == -ENOENT && source->file.fd >= 0)
		r = ask_file(source, source->file.fd, source->format, answers);
	source->is_doubted = r < 0 || source->log.status.is_unlinked;
	return r;
}

static bool is_older_than(const struct jit_source *source, uint64_t age_ns)
{
	return source->log.status.written_unix_ns + age_ns < clock_read_ns(CLOCK_REALTIME);
}

static bool lacks_names(const struct code_answers *answers)
{
	array_foreach(question, &answers->questions)
		if (!question->line)
			return true;
	return false;
}

/* .NET 10 gives up on its jitdump in the middle of a record, if that is for a block of stubs. */
static bool has_found_dump_broken(struct jit_source *source, const struct code_answers *answers)
{
	if (source->is_dump_broken || source->format != &jitdump_format || !lacks_names(answers) ||
	    source->log.read_offset == source->log.status.size_bytes ||
	    !is_older_than(source, LONGEST_WRITE_NS))
		return false;
	return source->is_dump_broken = source->is_doubted = true;
}

static bool wants_refresh(const struct jit_source *source, const struct code_answers *answers)
{
	if (!source->may_refresh || source->has_ended ||
	    clock_now_ns() < source->refresh_after_ns || backoff_is_waiting(&source->refresh_retry))
		return false;
	return lacks_names(answers) ||
	       (answers->questions.count && is_older_than(source, SNAPSHOT_DUE_NS));
}

/* It takes a twentieth of one thread's time at most, and gets rarer as the process warms up. */
static int refresh(struct jit_source *source)
{
	uint64_t spent_ns = 0;
	int r = source->runtime->refresh(source->spawner, source->pid, &spent_ns);
	uint64_t now_ns = clock_now_ns();
	uint64_t gap_ns = CLAMP((now_ns - source->attached_ns) / 10, MIN_REFRESH_GAP_NS,
				SETTLED_REFRESH_GAP_NS);

	source->refresh_after_ns = now_ns + MAX(gap_ns, 20 * spent_ns);
	if (r < 0)
		backoff_fail(&source->refresh_retry);
	else
		source->refresh_retry = (struct backoff){ 0 };
	/* A process that is starting or ending fails once or twice. */
	source->refresh_failures = r < 0 ? source->refresh_failures + 1 : 0;
	if (source->refresh_failures == 3)
		log_warning("process %d does not write its perf map on request: %s", source->pid,
			    source->runtime->explain_refusal(r));
	return r;
}

/* A process that has yet to run generated code may not have gathered all its flags. */
static void learn_frame_pointers(struct jit_source *source, const struct code_answers *answers)
{
	reader_inspect_fn *inspect = source->runtime->ask_frame_pointers;
	auto_buffer reply = { 0 };

	if (!inspect || source->is_flag_settled || source->has_ended ||
	    reader_inspect(source->reader, source->pid, inspect, "", 0, &reply) < 0)
		return;
	source->keeps_frame_pointers = reply.size && reply.data[0];
	source->is_flag_settled = answers->questions.count;
}

int jit_source_answer(struct jit_source *source, struct code_answers *answers)
{
	learn_frame_pointers(source, answers);

	int r = ask(source, answers);

	if (has_found_dump_broken(source, answers) ||
	    (wants_refresh(source, answers) && refresh(source) == 0))
		r = ask(source, answers);
	if (source->log.is_snapshot && is_older_than(source, SNAPSHOT_VOID_NS))
		array_foreach(question, &answers->questions)
			question->line = NULL;
	return r;
}
