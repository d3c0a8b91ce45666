#include "object/objects.h"

#include <errno.h>

#include "base/clock.h"
#include "base/helper.h"
#include "object/naming.h"
#include "object/worker.h"

enum {
	MAX_NAMES_BYTES = 16 << 20,
	MAX_ERRNO = 4095,
};

struct objects {
	struct objects_options options;
};

int objects_new(const struct objects_options *options, struct objects **out)
{
	*out = xcalloc(1, sizeof(**out));
	(*out)->options = *options;
	return 0;
}

void objects_free(struct objects *objects)
{
	free(objects);
}

static int call(struct objects *objects, const struct object_source *source,
		struct worker_request *request, const void *input, size_t size,
		struct buffer *output)
{
	struct helper_limits limits = { NS_PER_S, 120 * NS_PER_S,
					request->limit_bytes + sizeof(struct worker_report), 0 };
	scoped(helper) *helper = NULL;
	auto_message reply = { 0 };
	auto_buffer body = { 0 };
	struct worker_report report;
	int r = helper_new(objects->options.spawner, "dwell-object", worker_main, &helper);

	if (r < 0)
		return r;
	request->memory_bytes = objects->options.worker_memory_bytes;
	buffer_append(&body, request, sizeof(*request));
	buffer_append(&body, input, size);
	r = helper_call(helper, body.data, body.size, &source->file_fd, 1, &limits, &reply);
	if (r < 0)
		return r == -EPIPE || r == -EMSGSIZE ? -ENOEXEC : r;
	if (reply.body.size < sizeof(report))
		return -ENOEXEC;
	reply.body.size -= sizeof(report);
	memcpy(&report, reply.body.data + reply.body.size, sizeof(report));
	if (report.result)
		return report.result < 0 && report.result >= -MAX_ERRNO ? (int)report.result
									: -ENOEXEC;
	*output = reply.body;
	reply.body = (struct buffer){ 0 };
	return 0;
}

int objects_identify(struct objects *objects, const struct object_source *source,
		     struct object_info *info)
{
	struct worker_request request = { .task = WORKER_IDENTIFY, .limit_bytes = sizeof(*info) };
	auto_buffer output = { 0 };
	int r = call(objects, source, &request, NULL, 0, &output);
	const struct object_info *found = (const void *)output.data;

	if (r < 0)
		return r;
	if (output.size != sizeof(*info) || found->build_id[sizeof(found->build_id) - 1] ||
	    found->build_id[strspn(found->build_id, "0123456789abcdef")] ||
	    found->debug_link[sizeof(found->debug_link) - 1] || strchr(found->debug_link, '/'))
		return -ENOEXEC;
	*info = *found;
	return 0;
}

int objects_read_table(struct objects *objects, const struct object_source *source,
		       const struct object_info *info, size_t limit_bytes,
		       struct unwind_table *table)
{
	struct worker_request request = { .task = WORKER_TABLE,
					  .limit_bytes = limit_bytes,
					  .info = *info };
	auto_buffer output = { 0 };
	int r = call(objects, source, &request, NULL, 0, &output);

	if (r < 0)
		return r;
	if (output.size % sizeof(uint64_t))
		return -ENOEXEC;
	table->word_count = output.size / sizeof(uint64_t);
	table->words = (uint64_t *)take_ptr(output.data);
	return 0;
}

int objects_name(struct objects *objects, const struct object_source *source,
		 const struct object_info *info, const uint64_t *offsets, size_t count,
		 struct object_names **out)
{
	struct worker_request request = { .task = WORKER_SYMBOLS,
					  .count = count,
					  .limit_bytes = MAX_NAMES_BYTES,
					  .info = *info };
	auto_buffer output = { 0 };
	auto_naming naming = { 0 };
	int r = call(objects, source, &request, offsets, count * sizeof(*offsets), &output);

	if (r < 0)
		return r;
	if (naming_decode(&naming, output.data, output.size, count) < 0)
		return -ENOEXEC;
	*out = naming_export(&naming);
	return 0;
}
