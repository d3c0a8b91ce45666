/* Each function's name says whether it may be timed. No headers, so that it builds for any CPU. */
#define FUNCTION __attribute__((noinline))

int nanosleep(const void *wanted, void *left);
int usleep(unsigned microseconds);
long write(int fd, const void *data, unsigned long size);
void qsort(void *items, unsigned long count, unsigned long size, void *compare);
void *dlsym(void *library, const char *name);
void *malloc(unsigned long size);
void free(void *memory);
void abort(void);
int getpid(void);
int from_elsewhere(void);

int (*hook)(int);
__attribute__((visibility("hidden"))) int (*own_hook)(int) = (int (*)(int))getpid;
volatile int sink;

FUNCTION int timed_computes(int n)
{
	return n < 2 ? n : timed_computes(n - 1) * timed_computes(n - 2) + sink;
}

FUNCTION int timed_sleeps(const void *time)
{
	return nanosleep(time, 0) + usleep(5000);
}

FUNCTION long timed_writes(void)
{
	return write(1, "", 0);
}

FUNCTION void *timed_calls_others(void)
{
	if (timed_sleeps(0) + timed_writes() + getpid() < 0)
		abort();
	return malloc(1);
}

FUNCTION void timed_switches(int n)
{
	switch (n) {
	case 0:
		sink += 3;
		break;
	case 1:
		sink *= 5;
		break;
	case 2:
		usleep(1);
		break;
	case 3:
		sink ^= 7;
		break;
	case 4:
		sink <<= 2;
		break;
	case 5:
		getpid();
		break;
	case 6:
		sink -= n * sink;
		break;
	}
}

FUNCTION int untimed_calls_back(int (*callback)(int))
{
	return callback(1) + 1;
}

FUNCTION int untimed_jumps_back(int (*callback)(int))
{
	return callback(1);
}

FUNCTION int untimed_calls_hook(void)
{
	return hook(1) + 1;
}

FUNCTION int untimed_calls_own_hook(void)
{
	return own_hook(1) + 1;
}

FUNCTION void untimed_calls_either(void (*release)(void *), void *memory)
{
	(release ?: free)(memory);
	sink++;
}

FUNCTION static int inner(void)
{
	return untimed_calls_hook() + 1;
}

FUNCTION int untimed_far_below(void)
{
	return inner() + 1;
}

FUNCTION __attribute__((cold)) static void complain(int n)
{
	sink = hook(n);
}

FUNCTION void untimed_in_cold_case(int n)
{
	switch (n) {
	case 0:
		sink += 3;
		break;
	case 1:
		sink *= 5;
		break;
	case 2:
		complain(n);
		sink++;
		break;
	case 3:
		sink ^= 7;
		break;
	case 4:
		sink <<= 2;
		break;
	case 5:
		sink |= 9;
		break;
	case 6:
		sink -= n * sink;
		break;
	}
}

FUNCTION void untimed_sorts(void *items, void *compare)
{
	qsort(items, 2, 1, compare);
	sink++;
}

FUNCTION int untimed_calls_stranger(void)
{
	return from_elsewhere() + 1;
}

FUNCTION void *untimed_looks_up(const char *name)
{
	return dlsym((void *)-1, name);
}
