/* Runs in ever new stacks, 12 to 35 frames deep, among 512 functions. As in a real program, a few
 * calls are common near the root, and the variety grows towards the leaves. */
#include "workload.h"

typedef void step_fn(unsigned place, unsigned depth, unsigned left);

static step_fn *const steps[512];

static inline __attribute__((always_inline)) void go_on(unsigned place, unsigned depth,
							unsigned left)
{
	if (!left) {
		burn();
		return;
	}

	unsigned choices = depth < 4 ? 1 : 2 + depth / 3;
	unsigned choice = (unsigned)__builtin_ctzl((unsigned long)random() | 1UL << 30) % choices;

	place = (place * 37 + choice * 101 + depth) % 512;
	steps[place](place, depth + 1, left - 1);
}

#define EIGHT(each, n)                                                                             \
	each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define SIXTY_FOUR(each, n)                                                                        \
	EIGHT(each, n##0)                                                                          \
	EIGHT(each, n##1)                                                                          \
	EIGHT(each, n##2)                                                                          \
	EIGHT(each, n##3) EIGHT(each, n##4) EIGHT(each, n##5) EIGHT(each, n##6) EIGHT(each, n##7)
#define ALL(each)                                                                                  \
	SIXTY_FOUR(each, 0)                                                                        \
	SIXTY_FOUR(each, 1)                                                                        \
	SIXTY_FOUR(each, 2)                                                                        \
	SIXTY_FOUR(each, 3)                                                                        \
	SIXTY_FOUR(each, 4) SIXTY_FOUR(each, 5) SIXTY_FOUR(each, 6) SIXTY_FOUR(each, 7)

#define DEFINE(n)                                                                                  \
	static FRAME void handle_step_##n(unsigned place, unsigned depth, unsigned left)           \
	{                                                                                          \
		go_on(place, depth, left);                                                         \
	}
#define LIST(n) handle_step_##n,

ALL(DEFINE)

static step_fn *const steps[512] = { ALL(LIST) };

int main(void)
{
	srandom((unsigned)getpid());
	announce_ready();
	for (;;) {
		long deadline_ns = await_deadline(), calls = 0;

		for (; wall_ns() < deadline_ns; calls++)
			go_on(0, 0, 12 + (unsigned)random() % 24);
		printf("calls=%ld\n", calls);
	}
}
