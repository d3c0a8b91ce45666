/* plugin_swap FIRST SECOND: each round runs in a library of stacks/plugin.c. An empty round makes
 * more executable mappings than a perf ring can report, and then loads SECOND in place of FIRST. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "workload.h"

enum {
	MAPPINGS = 8000
};

static void flood(void)
{
	for (int i = 0; i < MAPPINGS; i++) {
		void *page = mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		require(page != MAP_FAILED && munmap(page, 1) == 0);
	}
}

int main(int argc, char **argv)
{
	require(argc == 3);
	pin_to_one_cpu();

	void *library = dlopen(argv[1], RTLD_NOW);

	require(library != NULL);

	void (*run)(long) = dlsym(library, "plugin_run");

	announce_ready();
	for (;;) {
		long duration_ns = await_round();

		if (duration_ns) {
			run(duration_ns);
		} else {
			flood();
			require(dlclose(library) == 0 && (library = dlopen(argv[2], RTLD_NOW)));
			run = dlsym(library, "plugin_run");
		}
		report_pid();
	}
}
