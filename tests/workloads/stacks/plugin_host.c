/* plugin_host TURNS MILLISECONDS FIRST SECOND: loads, runs and unloads two libraries by turns.
 * Fails unless they all come to lie at one address. */
#include <dlfcn.h>

#include "../workload.h"

static FRAME void run_plugin(const char *path, long duration_ns)
{
	static void *first_address;
	void *library = dlopen(path, RTLD_NOW);

	require(library != NULL);

	void (*run)(long) = dlsym(library, "plugin_run");
	Dl_info info;

	require(dladdr(run, &info));
	first_address = first_address ?: info.dli_fbase;
	require(info.dli_fbase == first_address);
	run(duration_ns);
	require(dlclose(library) == 0);
}

static FRAME void run_first(const char *path, long duration_ns)
{
	run_plugin(path, duration_ns);
}

static FRAME void run_second(const char *path, long duration_ns)
{
	run_plugin(path, duration_ns);
}

int main(int argc, char **argv)
{
	require(argc == 5);

	long duration_ns = strtol(argv[2], NULL, 10) * MS;

	for (long turns = strtol(argv[1], NULL, 10); turns > 0; turns--) {
		run_first(argv[3], duration_ns);
		run_second(argv[4], duration_ns);
	}
	return 0;
}
