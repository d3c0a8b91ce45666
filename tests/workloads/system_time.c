/* Spends its time by turns in the vDSO and in the kernel. */
#include <fcntl.h>

#include "workload.h"

static FRAME void ask_the_time(void)
{
	struct timespec value;

	for (int i = 0; i < 20000; i++) {
		clock_gettime(CLOCK_MONOTONIC, &value);
		clock_getres(CLOCK_MONOTONIC, &value);
	}
}

static FRAME void read_zeros(int fd)
{
	static char zeros[1 << 20];

	for (int i = 0; i < 20; i++)
		require(read(fd, zeros, sizeof(zeros)) > 0);
}

int main(void)
{
	int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);

	require(fd >= 0);
	announce_ready();
	for (;;) {
		long deadline_ns = await_cpu_deadline(), start_ns = cpu_ns();

		while (cpu_ns() < deadline_ns) {
			ask_the_time();
			read_zeros(fd);
		}
		printf("cpu_ns=%ld\n", cpu_ns() - start_ns);
	}
}
