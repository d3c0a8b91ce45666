/* awkward CASE: spends its rounds in one kind of code that is hard to unwind. */
#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>

#include "../workload.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static long deadline_ns;
static volatile size_t unknown_size = 100;

static FRAME void spin(void)
{
	burn_until_cpu(deadline_ns);
}

static FRAME void on_trap(int number)
{
	(void)number;
	spin();
}

static FRAME void trap(int flags)
{
	struct sigaction action = { .sa_handler = on_trap, .sa_flags = flags };

	require(sigaction(SIGTRAP, &action, NULL) == 0);
	__asm__ volatile("int3");
}

static FRAME void on_own_stack(void)
{
	trap(0);
}

static FRAME void on_alternate_stack(void)
{
	static char memory[1 << 16];

	require(sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL) == 0);
	trap(SA_ONSTACK);
}

static FRAME void in_vdso(void)
{
	struct timespec now;

	while (cpu_ns() < deadline_ns)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

/* With both of these, GCC finds the caller's frame through a pointer that it saves. */
static FRAME void realigned(void)
{
	_Alignas(128) char aligned[128];
	char sized_late[unknown_size];

	KEEP(aligned);
	KEEP(sized_late);
	spin();
}

static FRAME void with_alloca(void)
{
	KEEP(alloca(unknown_size * 100));
	spin();
}

static FRAME void in_strings(void)
{
	static char from[1 << 15], to[1 << 15];

	while (cpu_ns() < deadline_ns) {
		for (int i = 0; i < 150; i++) {
			size_t size = (sizeof(from) - unknown_size) >> i % 15;

			memset(from, 'a', size);
			from[size] = '\0';
			KEEP(from);
			KEEP(memcpy(to, from, size + 1));
			KEEP(strlen(to));
			KEEP(strchr(to, 'b'));
			KEEP(strcmp(to, from));
		}
	}
}

static FRAME __attribute__((cold)) void seldom(void)
{
	spin();
}

static FRAME void with_cold_part(void)
{
	char filler[200];

	KEEP(filler);
	if (unknown_size)
		seldom();
	KEEP(filler);
}

static FRAME void doze(void)
{
	sleep_ns(deadline_ns - cpu_ns());
}

static FRAME void huge_frame(void (*body)(void))
{
	char filler[1 << 20];

	KEEP(filler);
	body();
}

static FRAME void huge_running(void)
{
	huge_frame(spin);
}

static FRAME void huge_asleep(void)
{
	huge_frame(doze);
}

static FRAME void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		spin();
}

static FRAME void very_deep(void)
{
	descend(5000);
}

/* Each round makes new code, while the process is being profiled. */
static FRAME void through_generated_code(void)
{
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(page != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	require(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
	((void (*)(void (*)(void)))page)(spin);
}

/* With LD_BIND_NOT set, the loader resolves the call anew each time. */
static FRAME void binding_lazily(void)
{
	while (cpu_ns() < deadline_ns)
		for (int i = 0; i < 1000; i++)
			KEEP(sched_getcpu());
}

static FRAME void *thread_body(void *unused)
{
	spin();
	return unused;
}

static FRAME void in_thread(void)
{
	require(pthread_join(start_thread("second", thread_body, NULL), NULL) == 0);
}

static FRAME int compare_slowly(const void *a, const void *b)
{
	spin();
	return a != b;
}

static FRAME void called_back(void)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof(*pair), compare_slowly);
}

#define CASE(function) #function, function

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ CASE(on_own_stack) },   { CASE(on_alternate_stack) }, { CASE(in_vdso) },
	{ CASE(realigned) },      { CASE(with_alloca) },        { CASE(in_strings) },
	{ CASE(with_cold_part) }, { CASE(huge_running) },       { CASE(huge_asleep) },
	{ CASE(very_deep) },      { CASE(binding_lazily) },     { CASE(through_generated_code) },
	{ CASE(in_thread) },      { CASE(called_back) },
};

int main(int argc, char **argv)
{
	size_t chosen = 0;

	require(argc == 2);
	while (strcmp(cases[chosen].name, argv[1]) != 0)
		require(++chosen < sizeof(cases) / sizeof(*cases));
	announce_ready();
	for (;;) {
		deadline_ns = await_cpu_deadline();
		cases[chosen].run();
		report_pid();
	}
}
