#include "worker/jit/code_worker.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "abi/stack.h"
#include "base/clock.h"
#include "base/path.h"
#include "helper/sandbox.h"
#include "object/naming.h"

enum {
	MEMORY_BYTES = 16 << 20,
	MAX_SCANNED_RECORDS = 8192,
	TAIL_BYTES = 256,
};

static const struct helper_limits limits = { NS_PER_S, 20 * NS_PER_S, 4 << 20, 0 };

/* A reply is its contents and then a struct report. */
struct request {
	enum {
		TASK_OPEN,  /* with the descriptor -> nothing */
		TASK_SCAN,  /* -> struct code_entry[] */
		TASK_NAMES, /* struct code_query[] follow -> an encoded struct naming */
	} task;
	const struct code_format *format;
	const struct code_dialect *dialect;
	struct code_owner owner;
	uint64_t offset, until_offset;
};

struct report {
	int32_t result;
	uint32_t link_count;
	uint64_t size_bytes, written_unix_ns;
	uint64_t next_offset, tail_hash;
};

struct state {
	const struct code_format *format;
	const struct code_dialect *dialect;
	struct code_file file;
	struct code_record record;
	struct code_name name;
};

static int open_file(struct state *state, int socket, struct message *message,
		     struct report *report)
{
	const struct request *request = (const void *)message->body.data;
	const struct code_owner *owner = &request->owner;
	struct stat status;

	if (!message->fd_count || fstat(message->fds[0], &status) < 0)
		return -EBADF;
	report->link_count = status.st_nlink;
	report->size_bytes = status.st_size;
	report->written_unix_ns = clock_timespec_ns(status.st_mtim);
	/* A second link may be one that somebody has made to a file that they cannot read. */
	if ((status.st_uid && status.st_uid != owner->uid) || status.st_nlink > 1 ||
	    report->written_unix_ns < owner->from_unix_ns ||
	    report->written_unix_ns > owner->until_unix_ns)
		return -EPERM;
	state->format = request->format;
	state->dialect = request->dialect;
	state->file = (struct code_file){ .fd = path_reopen(message->fds[0]),
					  .size_bytes = status.st_size };
	fd_close(&message->fds[--message->fd_count]);
	return state->file.fd < 0 && status.st_size ? state->file.fd
						    : sandbox_enter(socket, MEMORY_BYTES);
}

/* Tidies the name of the load that has been read, and returns its hash. */
static uint32_t tidy_name(struct state *state)
{
	struct code_name *name = &state->name;

	name->function.size = 0;
	*name = (struct code_name){ .function = name->function };
	if (state->dialect->tidy)
		state->dialect->tidy(state->record.text, name);
	if (!name->function.size)
		buffer_printf(&name->function, "%s", state->record.text);
	name->file = name->file ?: "";

	uint64_t seed = XXH3_64bits_withSeed(name->file, strlen(name->file), name->line);

	return (uint32_t)XXH3_64bits_withSeed(name->function.data, name->function.size, seed) ?: 1;
}

static void scan(struct state *state, const struct request *request, struct buffer *output,
		 struct report *report)
{
	struct code_record *record = &state->record;
	uint64_t offset = request->offset;

	for (int i = 0; i < MAX_SCANNED_RECORDS && offset < request->until_offset; i++) {
		state->format->read(&state->file, offset, record);
		if (record->type == CODE_INCOMPLETE)
			break;

		bool is_load = record->type == CODE_LOAD;

		if (record->type != CODE_SKIPPED && record->size_bytes &&
		    record->size_bytes <= UINT32_MAX && record->start <= FRAME_ADDRESS_MASK)
			buffer_append(output,
				      &(struct code_entry){
					      record->start, is_load ? offset : record->old_start,
					      record->size_bytes, is_load ? tidy_name(state) : 0 },
				      sizeof(struct code_entry));
		offset = record->next_offset;
	}

	size_t tail_bytes = MIN(offset, TAIL_BYTES);
	struct cursor tail = code_file_read(&state->file, offset - tail_bytes, tail_bytes);

	report->next_offset = offset;
	report->tail_hash = XXH3_64bits(tail.at, tail.left);
}

static void answer_query(struct state *state, const struct code_query *query, struct naming *naming,
			 size_t index)
{
	const struct code_name *name = &state->name;
	auto_buffer source = { 0 };

	state->format->read(&state->file, query->offset, &state->record);
	if (state->record.type != CODE_LOAD || tidy_name(state) != query->name_hash ||
	    !name->function.size)
		return;

	struct object_line line = { name->function.data, NULL, name->file, name->line, name->line };
	uint64_t code_offset = (uint64_t)query->code_offset + state->dialect->line_address_bias;
	uint32_t exact = 0;

	if (state->format->find_line)
		exact = state->format->find_line(&state->file, query->offset, code_offset, &source);
	/* A line in another file is that of an inlined function. */
	if (exact && (!line.file[0] || strcmp(line.file, source.data) == 0)) {
		line.file = source.data;
		line.line = exact;
	}
	naming_set(naming, index, &line, 1);
}

static void answer_queries(struct state *state, const struct code_query *queries, size_t count,
			   struct buffer *output)
{
	auto_naming naming = { 0 };

	for (size_t i = 0; i < count; i++)
		array_push(&naming.places,
			   (struct naming_place){ .address = i, .is_loaded = true });
	naming_select(&naming, NAMING_WITHOUT_NAME);
	for (size_t i = 0; i < count; i++)
		answer_query(state, &queries[i], &naming, i);
	naming_encode(&naming, output);
}

static int worker_main(int socket)
{
	static struct state state;

	for (;;) {
		auto_message message = { 0 };
		auto_buffer output = { 0 };
		struct report report = { 0 };

		if (message_receive(socket, &message, SIZE_MAX, !state.format, NULL) < 0)
			return EXIT_SUCCESS;

		const struct request *request = (const void *)message.body.data;

		if (!state.format)
			report.result = open_file(&state, socket, &message, &report);
		else if (request->task == TASK_SCAN)
			scan(&state, request, &output, &report);
		else
			answer_queries(&state, (const void *)(request + 1),
				       (message.body.size - sizeof(*request)) /
					       sizeof(struct code_query),
				       &output);
		buffer_append(&output, &report, sizeof(report));
		if (message_send(socket, output.data, output.size, NULL, 0, NULL) < 0 ||
		    report.result)
			return EXIT_FAILURE;
	}
}

static int call(struct helper *worker, const void *request, size_t size, const int *fd,
		struct message *reply, struct report *report)
{
	int r = helper_call(worker, request, size, fd, fd != NULL, &limits, reply);

	if (r < 0 || reply->body.size < sizeof(*report))
		return r ?: -EBADMSG;
	reply->body.size -= sizeof(*report);
	memcpy(report, reply->body.data + reply->body.size, sizeof(*report));
	return report->result > 0 ? -EBADMSG : report->result;
}

int code_worker_start(struct spawner *spawner, int fd, const struct code_format *format,
		      const struct code_dialect *dialect, const struct code_owner *owner,
		      struct helper **worker, struct code_status *status)
{
	struct request request = { TASK_OPEN, format, dialect, *owner, 0, 0 };
	scoped(helper) *helper = NULL;
	auto_message reply = { 0 };
	struct report report = { 0 };
	int r = helper_new(spawner, "dwell-code", worker_main, &helper)
			?: call(helper, &request, sizeof(request), &fd, &reply, &report);

	if (r < 0)
		return r;
	*status = (struct code_status){ report.size_bytes, report.written_unix_ns,
					!report.link_count };
	*worker = take_ptr(helper);
	return 0;
}

int code_worker_scan(struct helper *worker, uint64_t offset, uint64_t until_offset,
		     struct code_scan *scan)
{
	struct request request = { .task = TASK_SCAN,
				   .offset = offset,
				   .until_offset = until_offset };
	auto_message reply = { 0 };
	struct report report = { 0 };
	int r = call(worker, &request, sizeof(request), NULL, &reply, &report);
	size_t count = reply.body.size / sizeof(struct code_entry);

	if (r < 0 || report.next_offset < offset)
		return r ?: -EBADMSG;
	scan->entries.count = 0;
	memcpy(array_extend(&scan->entries, count), reply.body.data,
	       count * sizeof(struct code_entry));
	array_foreach(entry, &scan->entries)
		if (!entry->size_bytes || entry->start > FRAME_ADDRESS_MASK)
			return -EBADMSG;
	scan->next_offset = report.next_offset;
	scan->tail_hash = report.tail_hash;
	return 0;
}

int code_worker_name(struct helper *worker, const struct code_query *queries, size_t count,
		     struct object_names **names)
{
	auto_buffer body = { 0 };
	auto_message reply = { 0 };
	auto_naming naming = { 0 };
	struct report report;

	buffer_append(&body, &(struct request){ .task = TASK_NAMES }, sizeof(struct request));
	buffer_append(&body, queries, count * sizeof(*queries));

	int r = call(worker, body.data, body.size, NULL, &reply, &report)
			?: naming_decode(&naming, reply.body.data, reply.body.size, count);

	if (r == 0)
		*names = naming_export(&naming);
	return r;
}
