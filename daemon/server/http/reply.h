/* An answer to a request, before libmicrohttpd sees it. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"

#define REPLY_PLAIN_TEXT "text/plain; charset=utf-8"

struct reply_header {
	const char *name;
	char *value;
};

/* A body that is written as the client fetches it, on the server's thread. */
struct reply_stream {
	void *source;
	/* Appends the next piece. Returns false if there was none. */
	bool (*write)(void *source, struct buffer *out);
	void (*free)(void *source);
	size_t size_bytes; /* of the source */
};

/* All zeroes is no reply yet. */
struct reply {
	unsigned status;
	const char *content_type;
	struct buffer body;
	struct reply_stream stream; /* in place of the body, if it has a source */
	ARRAY(struct reply_header) headers;
};

/* Replaces @reply by one line of text. Whatever it quotes stays text. */
void reply_refuse(struct reply *reply, unsigned status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Refuses and hangs up where libmicrohttpd could not answer. @sentence is dwell's own. */
void reply_refuse_directly(struct MHD_Connection *connection, unsigned status,
			   const char *sentence);
/* @name is a constant. Bytes of @value that are not printable ASCII become '?'. */
void reply_add_header(struct reply *reply, const char *name, const char *value);
/* Hands @reply over to @connection and leaves it empty. */
enum MHD_Result reply_send(struct reply *reply, struct MHD_Connection *connection);
void reply_clear(struct reply *reply);
