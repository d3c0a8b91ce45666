/* stuck read|lock FILE [LIBRARY]: in its first round, reads FILE, whose server is not to answer.
 * With "lock" it holds its own mmap_lock meanwhile. With a library, a thread spins in that. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "../workload.h"

static int go[2];

static FRAME void read_for_ever(int fd, off_t offset)
{
	char byte;

	require(pread(fd, &byte, 1, offset) == 1);
}

/* A writer that waits for the lock keeps every new reader out. */
static FRAME void *queue_as_writer(void *page)
{
	receive_byte(go[0]);
	for (int turn = 0;; turn++) {
		require(mprotect(page, 1, turn % 2 ? PROT_READ : PROT_NONE) == 0);
		sleep_ns(10 * MS);
	}
	return NULL;
}

static FRAME void *spin_in_library(void *run)
{
	receive_byte(go[0]);
	for (;;) {
		((void (*)(long))run)(10 * MS);
		sleep_ns(40 * MS);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	require(argc >= 3 && pipe(go) == 0);

	int fd = open(argv[2], O_RDONLY);
	void *address = NULL;

	require(fd >= 0);
	if (strcmp(argv[1], "lock") == 0) {
		/* Unlike an ordinary fault, one made through this file keeps the lock as it waits.
		 */
		address = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
		fd = open("/proc/self/mem", O_RDONLY);
		require(address != MAP_FAILED && fd >= 0);
		start_thread("writer", queue_as_writer,
			     mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	} else if (argc == 4) {
		void *library = dlopen(argv[3], RTLD_NOW);

		require(library != NULL);
		start_thread("spinner", spin_in_library, dlsym(library, "plugin_run"));
	}
	announce_ready();
	await_round();
	send_byte(go[1]);
	read_for_ever(fd, (off_t)address);
	return 0;
}
