/* What the workloads share. A workload prints "ready", and then runs one round for each number of
 * seconds that it reads. After a round it prints the truth, by its own clocks, as one line of
 * NAME=INTEGER pairs. It exits when its input ends.
 *
 * Where one thread spins through a round, the seconds are CPU time. A busy machine then makes the
 * round longer, and leaves its number of samples as it is. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* Marks a function that tests look for: it keeps its own frame under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static const long US = 1000, MS = 1000000, SECOND = 1000000000;

#define require(condition) require_at(condition, #condition)

static inline void require_at(int holds, const char *condition)
{
	if (holds)
		return;
	fprintf(stderr, "%s: failed: %s (%m)\n", program_invocation_short_name, condition);
	exit(1);
}

static inline long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline long wall_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline long cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline void sleep_ns(long duration_ns)
{
	struct timespec left = { duration_ns / SECOND, duration_ns % SECOND };

	while (nanosleep(&left, &left) < 0)
		require(errno == EINTR);
}

/* Some tens of microseconds of work in the caller's own frame. */
static inline __attribute__((always_inline)) void burn(void)
{
	for (int i = 0; i < 100000; i++)
		__asm__ volatile("");
}

static inline __attribute__((always_inline)) void burn_until(long deadline_ns)
{
	while (wall_ns() < deadline_ns)
		burn();
}

static inline __attribute__((always_inline)) void burn_until_cpu(long deadline_ns)
{
	while (cpu_ns() < deadline_ns)
		burn();
}

/* Returns the CPU time that it really took. */
static inline __attribute__((always_inline)) long burn_cpu(long duration_ns)
{
	long start_ns = cpu_ns(), spent_ns;

	while ((spent_ns = cpu_ns() - start_ns) < duration_ns)
		burn();
	return spent_ns;
}

/* Confines this thread, and those that it starts, to the last CPU that it may use. */
static inline void pin_to_one_cpu(void)
{
	cpu_set_t cpus;
	int cpu = CPU_SETSIZE - 1;

	require(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	while (!CPU_ISSET(cpu, &cpus))
		cpu--;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	require(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

static inline pthread_t start_thread(const char *name, void *(*body)(void *), void *argument)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, body, argument) == 0);
	pthread_setname_np(thread, name);
	return thread;
}

static inline void await_sleep_of(pid_t tid)
{
	char path[64], state = 0;

	snprintf(path, sizeof(path), "/proc/self/task/%d/wchan", tid);
	/* It reads "0" until the thread has left its CPU. */
	for (; !state || state == '0'; sleep_ns(100 * US)) {
		int fd = open(path, O_RDONLY | O_CLOEXEC);

		require(read(fd, &state, 1) == 1);
		close(fd);
	}
}

static inline void send_byte(int fd)
{
	require(write(fd, "", 1) == 1);
}

static inline void receive_byte(int fd)
{
	char byte;

	require(read(fd, &byte, 1) == 1);
}

static inline void announce_ready(void)
{
	setlinebuf(stdout);
	puts("ready");
}

/* The truth of a workload that has none. */
static inline void report_pid(void)
{
	printf("pid=%d\n", getpid());
}

/* Returns the length of the next round. */
static inline long await_round(void)
{
	char line[64];

	if (!fgets(line, sizeof(line), stdin))
		exit(0);
	return (long)(strtod(line, NULL) * (double)SECOND);
}

/* Returns what cpu_ns() will read at the end of the next round. */
static inline long await_cpu_deadline(void)
{
	long duration_ns = await_round();

	return cpu_ns() + duration_ns;
}

/* Returns what wall_ns() will read then. */
static inline long await_deadline(void)
{
	long duration_ns = await_round();

	return wall_ns() + duration_ns;
}
