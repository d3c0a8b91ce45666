#include "server/http/routes/answer_profile.h"

#include <errno.h>

#include "server/query/captured.h"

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

struct profile *answer_select_span(struct history *history, const struct history_hold *hold,
				   const struct query *query, const struct time_span *span,
				   const struct selection *selection)
{
	return span == query_latest_span(query) ? history_select(history, hold, selection)
						: history_read(history, span, selection);
}

void answer_profile_select(struct history *history, const struct history_hold *hold,
			   const struct query *query, struct query_result *result)
{
	const struct time_span *base_span =
		query->base_span.from_unix_ns ? &query->base_span : &query->span;

	if (query->capture) {
		captured_select(query, result);
		return;
	}
	*result = (struct query_result){
		.profile = answer_select_span(history, hold, query, &query->span, &query->selection)
	};
	if (query->has_base)
		result->base =
			answer_select_span(history, hold, query, base_span, &query->base_selection);
}

void answer_profile(struct history *history, const struct history_hold *hold,
		    const struct query *query, struct reply *reply)
{
	const struct selection *selection = &query->selection;
	const struct format *format = query->format;
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };

	answer_profile_select(history, hold, query, &result);

	int r = query_render(query, &result, &reply->body, &problem);

	if (r < 0) {
		reply_refuse(reply,
			     r == -EINVAL ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR,
			     "%s", problem.data);
		return;
	}
	reply->status = MHD_HTTP_OK;
	reply->content_type = format->content_type;
	if (!format->has_comments)
		add_comment_headers(reply, result.profile);
	if (format->is_download) {
		auto_free char *value = xasprintf("attachment; filename=\"dwell-%s%s\"",
						  selection->type->name, format->extensions[0]);

		reply_add_header(reply, MHD_HTTP_HEADER_CONTENT_DISPOSITION, value);
	}
}
