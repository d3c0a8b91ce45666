#include "collector/workers/worker_reply.h"

#include <errno.h>

enum {
	MAX_ERRNO = 4095
};

/* Build IDs become parts of paths and URLs. */
static bool is_build_id(const char text[BUILD_ID_SIZE])
{
	return !text[BUILD_ID_SIZE - 1] && !text[strspn(text, "0123456789abcdef")];
}

int worker_reply_take_report(struct buffer *reply, struct worker_report *report)
{
	struct worker_report found;

	if (reply->size < sizeof(found))
		return -ENOEXEC;
	reply->size -= sizeof(found);
	memcpy(&found, reply->data + reply->size, sizeof(found));
	if (found.result > 0 || found.result < -MAX_ERRNO ||
	    !is_build_id(found.supplement.build_id) ||
	    found.supplement.path[sizeof(found.supplement.path) - 1])
		return -ENOEXEC;
	if (found.result == 0)
		*report = found;
	return found.result;
}

int worker_reply_read_info(const struct buffer *output, struct object_info *info)
{
	const struct object_info *found = (const void *)output->data;

	if (output->size != sizeof(*found) || !is_build_id(found->build_id) ||
	    found->debug_link[sizeof(found->debug_link) - 1] || strchr(found->debug_link, '/'))
		return -ENOEXEC;
	*info = *found;
	return 0;
}
