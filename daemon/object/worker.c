#include "object/worker.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/message.h"
#include "object/identity.h"
#include "object/name_sources.h"
#include "object/sandbox.h"
#include "object/table_builder.h"

struct job {
	const struct worker_request *request;
	const void *input;
	struct elf_file *file;
	struct buffer output;
	struct worker_report report;
};

static int identify(struct job *job)
{
	identity_read(job->file, buffer_extend(&job->output, sizeof(struct object_info)));
	return 0;
}

static int build_table(struct job *job)
{
	struct unwind_table table = { 0 };
	int r = table_build(job->file->elf, NULL, &table);
	size_t size = table.word_count * sizeof(*table.words);

	if (r == 0 && size > job->request->limit_bytes)
		r = -EFBIG;
	if (r == 0)
		buffer_append(&job->output, table.words, size);
	free(table.words);
	return r;
}

static int name_symbols(struct job *job)
{
	auto_naming naming = { 0 };

	name_sources_ask(job->file, NULL, job->input, job->request->count, &naming);
	naming_encode(&naming, &job->output);
	return 0;
}

static int (*const tasks[])(struct job *job) = {
	[WORKER_IDENTIFY] = identify,
	[WORKER_TABLE] = build_table,
	[WORKER_SYMBOLS] = name_symbols,
};

static bool has_changed(int fd, const struct stat *before)
{
	struct stat now;

	return fstat(fd, &now) < 0 || now.st_size != before->st_size ||
	       memcmp(&now.st_mtim, &before->st_mtim, sizeof(now.st_mtim)) != 0;
}

static int run(struct job *job, int socket, const struct message *message)
{
	const struct worker_request *request = job->request;
	bool is_known = request->task != WORKER_IDENTIFY;
	auto_close int fd = message->fd_count ? sandbox_reopen(message->fds[0]) : -EMFILE;
	struct stat before;

	if (fd < 0)
		return fd == -ENOEXEC && is_known ? -ESTALE : fd;
	if (fstat(fd, &before) < 0)
		return -errno;

	int r = sandbox_enter(socket, request->memory_bytes);

	if (r < 0)
		return r;
	job->file = elf_file_open(fd);
	if (is_known && !(job->file && identity_matches(job->file, &request->info)))
		return -ESTALE;
	r = job->file ? tasks[request->task](job) : -ENOEXEC;
	return has_changed(fd, &before) ? -ESTALE : r;
}

int worker_main(int socket)
{
	auto_message message = { 0 };

	if (message_receive(socket, &message, SIZE_MAX, 2, NULL) < 0)
		return EXIT_FAILURE;

	const struct worker_request *request = (const void *)message.body.data;
	struct job job = { .request = request, .input = request + 1 };

	job.report.result = run(&job, socket, &message);
	buffer_append(&job.output, &job.report, sizeof(job.report));

	int r = message_send(socket, job.output.data, job.output.size, NULL, 0, NULL);

	buffer_clear(&job.output);
	elf_file_free(job.file);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
