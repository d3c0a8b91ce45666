/* One round starts a thread that waits in read(). The next cancels it, and tells whether its
 * destructor has run. */
#include "workload.h"

static int destroyed;

struct Guard {
	~Guard()
	{
		destroyed++;
	}
};

FRAME static void *read_until_cancelled(void *fd)
{
	Guard guard;

	receive_byte(*static_cast<int *>(fd));
	return nullptr;
}

int main()
{
	int fds[2];
	void *result;

	require(pipe(fds) == 0);
	announce_ready();
	for (;;) {
		await_round();
		destroyed = 0;

		pthread_t reader = start_thread("reader", read_until_cancelled, &fds[0]);

		report_pid();
		await_round();
		require(pthread_cancel(reader) == 0 && pthread_join(reader, &result) == 0);
		printf("cancelled=%d destroyed=%d\n", result == PTHREAD_CANCELED, destroyed);
	}
}
