#include "http/answer_profile.h"

#include "render/comments.h"

/* Some proxies refuse a reply whose headers take more than 4 KB. */
enum {
	MAX_COMMENT_HEADER_BYTES = 2048
};

static void add_comment_headers(struct reply *reply, const struct profile *profile)
{
	size_t count, size = 0;
	const uint32_t *comments = profile_get_comments(profile, &count);

	for (size_t i = 0; i < count; i++) {
		const char *comment = profile_get_string(profile, comments[i]);

		if (size + strlen(comment) <= MAX_COMMENT_HEADER_BYTES) {
			size += strlen(comment);
			reply_add_header(reply, "Dwell-Comment", comment);
		}
	}
}

void answer_profile(struct history *history, const struct history_hold *hold,
		    const struct query *query, struct reply *reply)
{
	const struct selection *selection = &query->selection;
	const struct format *format = query->format;
	scoped(profile) *profile = history_select(history, hold, selection);

	comments_add(profile, selection);

	int r = format->render(&(struct rendering){ .profile = profile, .type = selection->type },
			       &reply->body);

	if (r < 0) {
		reply_refuse(reply, MHD_HTTP_INTERNAL_SERVER_ERROR, "Cannot write %s: %s.",
			     format->name, strerror(-r));
		return;
	}
	reply->status = MHD_HTTP_OK;
	reply->content_type = format->content_type;
	if (!format->has_comments)
		add_comment_headers(reply, profile);
	if (format->is_download) {
		auto_free char *value = xasprintf("attachment; filename=\"dwell-%s%s\"",
						  selection->type->name, format->extensions[0]);

		reply_add_header(reply, MHD_HTTP_HEADER_CONTENT_DISPOSITION, value);
	}
}
