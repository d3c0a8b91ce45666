#include "server/push/answer.h"

#include <glib.h>

enum {
	MAX_QUOTED_BYTES = 300
};

/* Servers give these with a status that asks for another try, which would do no good or would
 * count time twice. */
static const struct {
	const char *text;
	enum push_verdict verdict;
} final_answers[] = {
	/* Elastic's exporter, to waits. It has stored the CPU profiles that it batched with them.
	 */
	{ "expected sampling type of", PUSH_UNWANTED },
	/* Pyroscope has stored the samples whose labels it knew already. */
	{ "Maximum active series limit exceeded", PUSH_REJECTED },
	{ "failed to convert otel profile", PUSH_REJECTED },
	/* One of a Collector's exporters has refused it, and others may have taken it. */
	{ "Permanent error", PUSH_REJECTED },
};

/* OTLP's errors are protobuf messages, whose text is readable among a few other bytes. */
static void quote_reply(const struct buffer *reply, struct buffer *remark)
{
	char text[MAX_QUOTED_BYTES + 1] = "";

	for (size_t i = 0; i < MIN(reply->size, MAX_QUOTED_BYTES); i++)
		text[i] = g_ascii_iscntrl(reply->data[i]) ? ' ' : reply->data[i];
	if (*g_strstrip(text))
		buffer_printf(remark, ": %s", text);
}

enum push_verdict answer_judge(const struct protocol *protocol, long status,
			       const struct buffer *reply, struct buffer *remark)
{
	if (status / 100 == 2) {
		bool is_partial = protocol->is_partial && protocol->is_partial(reply, remark);

		return is_partial ? PUSH_REJECTED : PUSH_ACCEPTED;
	}
	buffer_printf(remark, "answered %ld", status);
	if (status / 100 == 3) {
		buffer_printf(remark, ", a redirect, which dwell does not follow");
		return PUSH_TURNED_AWAY;
	}
	quote_reply(reply, remark);
	for (size_t i = 0; reply->size && i < COUNT_OF(final_answers); i++)
		if (memmem(reply->data, reply->size, final_answers[i].text,
			   strlen(final_answers[i].text)))
			return final_answers[i].verdict;
	if (protocol->is_retried(status))
		return PUSH_TRY_AGAIN;
	return status == 400 || status == 413 || status == 422 ? PUSH_REJECTED : PUSH_TURNED_AWAY;
}
