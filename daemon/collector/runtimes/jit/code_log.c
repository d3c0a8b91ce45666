#include "collector/runtimes/jit/code_log.h"

#include <errno.h>

#include "abi/stack.h"
#include "base/clock.h"

/* Bounds the work that one file can cause: 256 MB at once, and 4 MB a second in the long run. */
#define NS_PER_BYTE UINT64_C(250)
#define MAX_OWED_NS (64 * NS_PER_S)

struct reading {
	struct code_log *log;
	struct helper *worker;
	struct code_scan scan;
	struct code_answers *answers;
	ARRAY(struct code_query) queries;
	ARRAY(struct code_question *) asked;
	size_t names_bytes;
};

void code_answers_clear(struct code_answers *answers)
{
	array_foreach(batch, &answers->batches)
		object_names_free(*batch);
	array_free(&answers->batches);
	array_free(&answers->questions);
}

void code_log_clear(struct code_log *log)
{
	code_index_clear(&log->index);
}

static uint64_t position_of(const struct code_log *log, uint64_t offset)
{
	return log->base_position + offset + 1;
}

static int read_until(struct reading *reading, uint64_t until_offset)
{
	struct code_log *log = reading->log;
	struct code_scan *scan = &reading->scan;

	while (log->read_offset < MIN(until_offset, log->status.size_bytes)) {
		int r = code_worker_scan(reading->worker, log->read_offset, until_offset, scan);

		if (r < 0 || scan->next_offset == log->read_offset)
			return r;
		/* A move has no offset, and counts as late as it can be. */
		array_foreach(entry, &scan->entries)
			code_index_add(&log->index, entry,
				       position_of(log, entry->name_hash ? entry->offset
									 : scan->next_offset - 1));
		code_index_limit(&log->index, log->limit_bytes);
		log->owed_until_ns += (scan->next_offset - log->read_offset) * NS_PER_BYTE;
		log->read_offset = scan->next_offset;
		log->tail_hash = scan->tail_hash;
	}
	return 0;
}

/* Starts on a new version if the file has been rewritten. */
static int check_version(struct reading *reading, const struct code_format *format,
			 const struct code_status *status)
{
	struct code_log *log = reading->log;
	int r = code_worker_scan(reading->worker, log->read_offset, 0, &reading->scan);
	bool is_same =
		format == log->format && reading->scan.tail_hash == log->tail_hash &&
		!(log->is_snapshot && status->written_unix_ns != log->status.written_unix_ns);

	if (r < 0)
		return r;
	log->format = format;
	log->status = *status;
	if (log->read_offset && !is_same) {
		log->base_position += log->read_offset;
		log->read_offset = 0;
		log->versions++;
	}
	return 0;
}

/* Of a file that is too long, only the end is read. What is skipped may have replaced anything. */
static int skip_excess(struct reading *reading)
{
	struct code_log *log = reading->log;
	uint64_t now_ns = clock_now_ns(), size_bytes = log->status.size_bytes;

	log->owed_until_ns = MAX(log->owed_until_ns, now_ns);

	uint64_t allowed_bytes =
		(MAX_OWED_NS - MIN(log->owed_until_ns - now_ns, MAX_OWED_NS)) / NS_PER_BYTE;

	if (size_bytes <= log->read_offset + allowed_bytes)
		return 0;
	if (!log->format->can_start_anywhere)
		return read_until(reading, log->read_offset + allowed_bytes) ?: -EFBIG;
	code_index_clear(&log->index);
	log->read_offset = size_bytes - allowed_bytes;

	int r = code_worker_scan(reading->worker, log->read_offset, 0, &reading->scan);

	log->tail_hash = reading->scan.tail_hash;
	return r;
}

static int fetch_names(struct reading *reading)
{
	struct object_names *names;
	size_t count = reading->queries.count;
	int r = count ? code_worker_name(reading->worker, reading->queries.items, count, &names)
		      : 0;

	if (r < 0 || !count)
		return r;
	array_push(&reading->answers->batches, names);
	for (size_t i = 0; i < count; i++) {
		const struct object_line *line = names->places[i].lines;

		if (!names->places[i].line_count)
			continue;
		reading->asked.items[i]->line = line;
		reading->names_bytes += strlen(line->name) + strlen(line->file);
	}
	reading->queries.count = reading->asked.count = 0;
	return reading->names_bytes > reading->log->limit_bytes ? -E2BIG : 0;
}

/* Returns -ENOENT if no record so far covers the address. */
static int look_up(struct reading *reading, struct code_question *question)
{
	const struct code_log *log = reading->log;
	uint64_t address = question->frame & FRAME_ADDRESS_MASK;
	int r = read_until(reading, question->until_bytes);

	if (r == 0 && !code_index_find(&log->index, address))
		return -ENOENT;

	const struct indexed_code *code = code_index_find(&log->index, address);
	uint64_t from_bytes = MIN(question->from_bytes, log->status.size_bytes);

	if (r < 0 || code->position <= log->base_position)
		return r;
	question->is_in_doubt = code->replaced_position >= position_of(log, from_bytes);
	if (question->is_in_doubt)
		return 0;
	array_push(&reading->queries,
		   (struct code_query){ code->entry.offset, address - code->entry.start,
					code->entry.name_hash });
	array_push(&reading->asked, question);
	return reading->queries.count == CODE_MAX_QUERIES ? fetch_names(reading) : 0;
}

static int earliest_first(const void *a, const void *b)
{
	return compare_numbers(((const struct code_question *)a)->until_bytes,
			       ((const struct code_question *)b)->until_bytes);
}

/* Each address is looked up when the index has come as far as the file was at its sample. */
static int answer_all(struct reading *reading, bool is_new_version)
{
	ARRAY(struct code_question *) missing = { 0 };
	int r = 0;

	array_sort(&reading->answers->questions, earliest_first);
	array_foreach(question, &reading->answers->questions) {
		if (is_new_version)
			*question = (struct code_question){ question->frame,
							    .until_bytes = UINT64_MAX };
		r = r ?: look_up(reading, question);
		if (r == -ENOENT) {
			array_push(&missing, question);
			r = 0;
		}
	}
	/* A record that comes after its sample is late, or else for what replaced unlisted code. */
	if (reading->log->dialect->omits_code && reading->log->format == &perf_map_format)
		missing.count = 0;
	array_foreach(question, &missing) {
		(*question)->until_bytes = UINT64_MAX;
		r = r ?: look_up(reading, *question);
		r = r == -ENOENT ? 0 : r;
	}
	array_free(&missing);
	return r ?: fetch_names(reading);
}

int code_log_answer(struct code_log *log, struct spawner *spawner, int fd,
		    const struct code_format *format, const struct code_owner *owner,
		    struct code_answers *answers)
{
	struct reading reading = { .log = log, .answers = answers };
	struct code_status status;
	unsigned versions = log->versions;
	int r = code_worker_start(spawner, fd, format, log->dialect, owner, &reading.worker,
				  &status)
			?: check_version(&reading, format, &status);

	array_foreach(question, &answers->questions) {
		question->line = NULL;
		question->is_in_doubt = false;
	}
	if (r == 0 && answers->questions.count)
		r = skip_excess(&reading) ?: answer_all(&reading, log->versions != versions);
	if (r == 0 && log->versions != versions && log->read_offset == log->status.size_bytes)
		code_index_forget(&log->index, position_of(log, 0));
	helper_free(reading.worker);
	array_free(&reading.scan.entries);
	array_free(&reading.queries);
	array_free(&reading.asked);
	return r;
}
