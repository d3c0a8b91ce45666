/* Does things a known number of times from known callers. Each round plays the scenes that are
 * named as arguments. */
#define _SDT_HAS_SEMAPHORES 1

#include <setjmp.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	THREADS = 8,
	FRESH_PAGES = 300,
};

long library_nap(long duration_ns);

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;

static long round_ns, napped_ns, longest_nap_ns, hot_calls, around_ns, close_naps;
static jmp_buf escape;

FRAME static void act(const char *what)
{
	if (strcmp(what, "fork") == 0) {
		pid_t child = fork();

		if (!child)
			_exit(0);
		require(waitpid(child, NULL, 0) == child);
	} else if (strcmp(what, "fsync") == 0) {
		fsync(STDIN_FILENO);
	} else if (shop_sale_semaphore) {
		STAP_PROBE(shop, sale);
	}
}

FRAME static void often(const char *what)
{
	for (int i = 0; i < 123; i++)
		act(what);
}

FRAME static void seldom(const char *what)
{
	for (int i = 0; i < 45; i++)
		act(what);
}

static void play_events(const char *what)
{
	often(what);
	seldom(what);
}

FRAME static void touch_pages(const char *scene)
{
	size_t page_bytes = getpagesize();
	volatile char *pages = mmap(NULL, FRESH_PAGES * page_bytes, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(pages != MAP_FAILED);
	for (size_t i = 0; i < FRESH_PAGES; i++)
		pages[i * page_bytes] = *scene;
}

FRAME void work_quick(void)
{
	__asm__ volatile("");
}

FRAME void work_never(void)
{
	puts("never");
}

FRAME void work_nap(void)
{
	long start_ns = wall_ns();

	sleep_ns(5 * MS);

	long elapsed_ns = wall_ns() - start_ns;

	napped_ns += elapsed_ns;
	longest_nap_ns = elapsed_ns > longest_nap_ns ? elapsed_ns : longest_nap_ns;
}

FRAME static void *thousand(void *unused)
{
	for (int i = 0; i < 1000; i++)
		work_quick();
	return unused;
}

FRAME static void ten(void)
{
	for (int i = 0; i < 10; i++)
		work_quick();
}

static void play_calls(const char *scene)
{
	(void)scene;
	thousand(NULL);
	ten();
}

/* The time inside the function and that around it enclose what a probe can measure. A nap is close
 * if they differ by less than a tenth, as they do unless the thread loses its CPU between them. */
static void play_naps(const char *scene)
{
	for (int i = 0; i < 40; i++) {
		long before_ns = napped_ns, start_ns = wall_ns();

		if (strcmp(scene, "library") == 0)
			library_nap(5 * MS);
		else
			work_nap();

		long elapsed_ns = wall_ns() - start_ns;

		around_ns += elapsed_ns;
		close_naps += elapsed_ns - (napped_ns - before_ns) < 5 * MS / 10;
	}
}

static void play_threads(const char *scene)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(scene, thousand, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void work_descend(int depth)
{
	if (depth > 1)
		work_descend(depth - 1);
	else
		work_nap();
}

static void play_recursion(const char *scene)
{
	long start_ns = wall_ns();

	work_descend(strcmp(scene, "abyss") == 0 ? 70 : 10);
	around_ns += wall_ns() - start_ns;
}

FRAME void work_jump(void)
{
	longjmp(escape, 1);
}

FRAME void work_catch(void)
{
	if (!setjmp(escape))
		work_jump();
	work_nap();
}

#ifndef __clang__
__attribute__((optimize("optimize-sibling-calls")))
#endif
FRAME void
work_pass_on(void)
{
	work_nap();
}

static void play_exits(const char *scene)
{
	(void)scene;
	for (volatile int i = 0; i < 100; i++)
		if (!setjmp(escape))
			work_jump();
	work_catch();
	work_pass_on();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void work_retry(int fails)
{
	if (fails) {
		work_retry(0);
		longjmp(escape, 1);
	}
	work_nap();
}

FRAME void work_guard(void)
{
	if (!setjmp(escape))
		work_retry(1);
}

static void play_failure(const char *scene)
{
	long start_ns = wall_ns();

	(void)scene;
	work_guard();
	around_ns += wall_ns() - start_ns;
}

/* The child returns from a call that it never made, and ends within another. */
FRAME pid_t work_split(void)
{
	return fork();
}

FRAME void work_end(void)
{
	work_nap();
	_exit(0);
}

static void play_split(const char *scene)
{
	pid_t child = work_split();
	int status;

	(void)scene;
	if (!child)
		work_end();
	require(waitpid(child, &status, 0) == child && status == 0);
}

FRAME void work_long(const char *scene)
{
	if (strcmp(scene, "asleep") == 0)
		sleep_ns(round_ns);
	else
		burn_cpu(round_ns);
}

static void play_long(const char *scene)
{
	work_long(scene);
}

static void play_hot(const char *scene)
{
	(void)scene;
	for (long end_ns = wall_ns() + round_ns; wall_ns() < end_ns; hot_calls += 1000)
		thousand(NULL);
}

static const struct {
	const char *name;
	void (*play)(const char *scene);
} scenes[] = {
	{ "fork", play_events },     { "fsync", play_events },
	{ "marker", play_events },   { "faults", touch_pages },
	{ "calls", play_calls },     { "naps", play_naps },
	{ "library", play_naps },    { "threads", play_threads },
	{ "exits", play_exits },     { "recursion", play_recursion },
	{ "abyss", play_recursion }, { "long", play_long },
	{ "hot", play_hot },         { "asleep", play_long },
	{ "failure", play_failure }, { "split", play_split },
};

int main(int count, char **arguments)
{
	announce_ready();
	for (;;) {
		round_ns = await_round();
		napped_ns = longest_nap_ns = hot_calls = around_ns = close_naps = 0;
		for (int i = 1; i < count; i++)
			for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
				if (strcmp(arguments[i], scenes[j].name) == 0)
					scenes[j].play(arguments[i]);
		printf("inside_ns=%ld around_ns=%ld longest_ns=%ld hot_calls=%ld semaphore=%d "
		       "close_naps=%ld first_word=%u\n",
		       napped_ns, around_ns, longest_nap_ns, hot_calls, shop_sale_semaphore,
		       close_naps, *(volatile unsigned *)(void *)work_quick);
	}
}
