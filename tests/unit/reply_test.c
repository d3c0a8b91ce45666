#include "server/http/reply.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "unit.h"

enum {
	PIECES = 100000
};

struct counter {
	int next;
	bool is_freed;
};

static bool write_number(void *source, struct buffer *out)
{
	struct counter *counter = source;

	if (counter->next == PIECES)
		return false;
	/* Now and then a piece is empty, or longer than a block. */
	if (counter->next % 7)
		buffer_printf(out, "%*d,", counter->next % 9999 ? 20 : 50000, counter->next);
	counter->next++;
	return true;
}

static void free_counter(void *counter)
{
	((struct counter *)counter)->is_freed = true;
}

static enum MHD_Result answer(void *counter, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **slot)
{
	(void)path, (void)method, (void)version, (void)upload, (void)upload_size, (void)slot;
	return reply_send(&(struct reply){ MHD_HTTP_OK, REPLY_PLAIN_TEXT,
					   .stream = { counter, write_number, free_counter, 0 } },
			  connection);
}

/* Hangs up after @limit_bytes. HTTP/1.0 has no chunks, so the body comes as it is. */
static void fetch(struct counter *counter, size_t limit_bytes, struct buffer *received)
{
	static const char request[] = "GET / HTTP/1.0\r\n\r\n";
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET, 0, NULL,
		NULL, answer, counter, MHD_OPTION_END);
	struct sockaddr peer = { .sa_family = AF_UNIX };
	int sockets[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	assert_int_equal(MHD_add_connection(daemon, sockets[0], &peer, sizeof(peer)), MHD_YES);
	assert_int_equal(write(sockets[1], request, strlen(request)), strlen(request));
	buffer_read_fd(received, sockets[1], limit_bytes);
	close(sockets[1]);
	MHD_stop_daemon(daemon);
	assert_true(counter->is_freed);
}

static void a_stream_arrives_whole(void **state)
{
	auto_buffer received = { 0 };
	auto_buffer expected = { 0 };
	struct counter counter = { 0 };

	(void)state;
	while (write_number(&counter, &expected))
		;
	fetch(&(struct counter){ 0 }, SIZE_MAX, &received);
	assert_true(strcmp(strstr(received.data, "\r\n\r\n") + 4, expected.data) == 0);
}

static void a_stream_is_written_only_as_far_as_it_is_fetched(void **state)
{
	auto_buffer received = { 0 };
	struct counter counter = { 0 };

	(void)state;
	fetch(&counter, 1000, &received);
	assert_in_range(counter.next, 1, PIECES / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stream_arrives_whole),
		cmocka_unit_test(a_stream_is_written_only_as_far_as_it_is_fetched),
	};

	return cmocka_run_group_tests_name("reply", tests, NULL, NULL);
}
