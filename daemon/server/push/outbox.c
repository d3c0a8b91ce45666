#include "server/push/outbox.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"

/* Then a line for each time at which a span begins or ends, and last the end. */
#define HEADING "dwell push cursor 1"

enum {
	MAX_FILE_BYTES = 1 << 20
};

void outbox_extend(struct outbox *outbox, uint64_t end_ns)
{
	size_t count = outbox->owed.count;

	if (end_ns <= outbox->end_ns)
		return;
	if (count && outbox->owed.items[count - 1].to_ns == outbox->end_ns)
		outbox->owed.items[count - 1].to_ns = end_ns;
	else
		array_push(&outbox->owed, (struct outbox_span){ outbox->end_ns, end_ns });
	outbox->end_ns = end_ns;
}

void outbox_remove(struct outbox *outbox, struct outbox_span done)
{
	__typeof__(outbox->owed) left = { 0 };

	array_foreach(span, &outbox->owed) {
		if (span->from_ns < done.from_ns)
			array_push(&left, (struct outbox_span){ span->from_ns,
								MIN(span->to_ns, done.from_ns) });
		if (span->to_ns > done.to_ns)
			array_push(&left, (struct outbox_span){ MAX(span->from_ns, done.to_ns),
								span->to_ns });
	}
	array_free(&outbox->owed);
	outbox->owed = left;
}

uint64_t outbox_owed_ns(const struct outbox *outbox)
{
	uint64_t owed_ns = 0;

	array_foreach(span, &outbox->owed)
		owed_ns += span->to_ns - span->from_ns;
	return owed_ns;
}

void outbox_clear(struct outbox *outbox)
{
	array_free(&outbox->owed);
	outbox->end_ns = 0;
}

int outbox_save(const struct outbox *outbox, const char *path, uint64_t ahead_ns)
{
	auto_buffer text = { 0 };

	buffer_printf(&text, HEADING "\n");
	array_foreach(span, &outbox->owed)
		buffer_printf(&text, "%" PRIu64 "\n%" PRIu64 "\n", span->from_ns - ahead_ns,
			      span->to_ns - ahead_ns);
	buffer_printf(&text, "%" PRIu64 "\n", outbox->end_ns - ahead_ns);
	return file_replace(path, text.data, text.size);
}

int outbox_load(struct outbox *outbox, const char *path, uint64_t ahead_ns, uint64_t now_ns)
{
	auto_buffer text = { 0 };
	int r = file_read(&text, path, MAX_FILE_BYTES);

	if (r < 0)
		return r;
	if (!text.size || !g_str_has_prefix(text.data, HEADING "\n") ||
	    !g_str_has_suffix(text.data, "\n"))
		return -EBADMSG;

	g_auto(GStrv) lines = g_strsplit(text.data + strlen(HEADING "\n"), "\n", -1);
	size_t count = MAX(g_strv_length(lines), 1) - 1;
	auto_free uint64_t *times_ns = xcalloc(count, sizeof(*times_ns));

	if (count % 2 == 0)
		return -EBADMSG;
	for (size_t i = 0; i < count; i++)
		if (text_parse_number(lines[i], i ? times_ns[i - 1] : 0, INT64_MAX, &times_ns[i]) <
		    0)
			return -EBADMSG;

	/* The history then puts its earlier runs just before this one, too. */
	uint64_t shift_ns = ahead_ns - (MAX(times_ns[count - 1] + ahead_ns, now_ns) - now_ns);

	if (times_ns[count - 1] - times_ns[0] > now_ns)
		return -EBADMSG;
	for (size_t i = 0; i + 1 < count; i += 2)
		if (times_ns[i] < times_ns[i + 1])
			array_push(&outbox->owed,
				   (struct outbox_span){ times_ns[i] + shift_ns,
							 times_ns[i + 1] + shift_ns });
	outbox->end_ns = times_ns[count - 1] + shift_ns;
	return 0;
}
