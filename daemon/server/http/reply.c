#include "server/http/reply.h"

#include <gnutls/gnutls.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
	STREAM_BLOCK_BYTES = 16 << 10
};

void reply_refuse(struct reply *reply, unsigned status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	auto_free char *printable = text_format_printable(format, arguments);

	va_end(arguments);
	reply_clear(reply);
	reply->status = status;
	reply->content_type = REPLY_PLAIN_TEXT;
	buffer_printf(&reply->body, "%s\n", printable);
	/* pprof shows the body of an error only with this header. */
	reply_add_header(reply, "X-Go-Pprof", "1");
}

void reply_refuse_directly(struct MHD_Connection *connection, unsigned status, const char *sentence)
{
	auto_free char *text = xasprintf("HTTP/1.1 %u %s\r\nContent-Type: " REPLY_PLAIN_TEXT "\r\n"
					 "Content-Length: %zu\r\nConnection: close\r\n"
					 "X-Go-Pprof: 1\r\n\r\n%s\n",
					 status, MHD_get_reason_phrase_for(status),
					 strlen(sentence) + 1, sentence);
	int socket =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	const union MHD_ConnectionInfo *tls =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);

	if (tls) {
		gnutls_record_send(tls->tls_session, text, strlen(text));
		gnutls_bye(tls->tls_session, GNUTLS_SHUT_WR);
	} else {
		send(socket, text, strlen(text), MSG_NOSIGNAL);
	}
	shutdown(socket, SHUT_RDWR);
}

void reply_add_header(struct reply *reply, const char *name, const char *value)
{
	struct reply_header header = { name, xstrdup(value) };

	for (char *at = header.value; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	array_push(&reply->headers, header);
}

static ssize_t read_stream(void *context, uint64_t position, char *block, size_t size)
{
	struct reply *reply = context;
	struct buffer *pending = &reply->body;

	(void)position;
	while (pending->size < size && reply->stream.write(reply->stream.source, pending))
		;
	size = MIN(size, pending->size);
	if (!size)
		return MHD_CONTENT_READER_END_OF_STREAM;
	memcpy(block, pending->data, size);
	pending->size -= size;
	memmove(pending->data, pending->data + size, pending->size + 1);
	return (ssize_t)size;
}

static void free_stream(void *reply)
{
	reply_clear(reply);
	free(reply);
}

/* Takes over the body or the stream of @reply, unless it returns NULL. */
static struct MHD_Response *create_response(struct reply *reply)
{
	struct MHD_Response *response;

	if (!reply->stream.source) {
		response = MHD_create_response_from_buffer(reply->body.size, reply->body.data,
							   MHD_RESPMEM_MUST_FREE);
		if (response)
			reply->body = (struct buffer){ 0 };
		return response;
	}

	struct reply *rest = xcalloc(1, sizeof(*rest));

	response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES,
						     read_stream, rest, free_stream);
	if (response) {
		rest->stream = reply->stream;
		reply->stream.source = NULL;
	} else {
		free(rest);
	}
	return response;
}

enum MHD_Result reply_send(struct reply *reply, struct MHD_Connection *connection)
{
	struct MHD_Response *response = create_response(reply);
	enum MHD_Result result = MHD_NO;

	if (response) {
		reply_add_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, reply->content_type);
		reply_add_header(reply, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
		reply_add_header(reply, "X-Content-Type-Options", "nosniff");
		reply_add_header(reply, "Cross-Origin-Resource-Policy", "same-origin");
		array_foreach(header, &reply->headers)
			MHD_add_response_header(response, header->name, header->value);
		result = MHD_queue_response(connection, reply->status, response);
		MHD_destroy_response(response);
	}
	reply_clear(reply);
	return result;
}

void reply_clear(struct reply *reply)
{
	buffer_clear(&reply->body);
	if (reply->stream.source)
		reply->stream.free(reply->stream.source);
	array_foreach(header, &reply->headers)
		free(header->value);
	array_free(&reply->headers);
	*reply = (struct reply){ 0 };
}
