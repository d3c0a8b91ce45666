#include "server/http/routes/answer_waits.h"

#include "server/http/routes/answer_profile.h"
#include "server/query/wait_list.h"

static bool write_piece(void *list, struct buffer *out)
{
	return wait_list_write(list, out);
}

static void free_list(void *list)
{
	wait_list_free(list);
}

void answer_waits(struct history *history, const struct history_hold *hold,
		  const struct query *query, struct reply *reply)
{
	auto_buffer problem = { 0 };
	struct wait_list *list = wait_list_new(
		query, answer_select_span(history, hold, query, &query->span, &query->selection),
		&problem);

	if (!list) {
		reply_refuse(reply, MHD_HTTP_BAD_REQUEST, "%s", problem.data);
		return;
	}
	reply->status = MHD_HTTP_OK;
	reply->content_type = "application/json";
	reply->stream =
		(struct reply_stream){ list, write_piece, free_list, wait_list_size_bytes(list) };
}
