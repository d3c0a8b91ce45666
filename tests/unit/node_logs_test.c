#include "collector/runtimes/node/node_logs.h"

#include "base/clock.h"
#include "object_fixture.h"

static void only_the_logs_that_nobody_asked_for_are_removed(void **state)
{
	(void)state;
	fixture_shell("mkdir -p work/a/b && cd work && "
		      "printf 'v8-version,14\\nnew,CodeRange,0x1,0\\n' | tee notes.log "
		      "isolate-0x1-1-v8.log a/b/isolate-0x2-2-v8.log isolate-0x3-3-v8.log "
		      "isolate-0x4-4-v8.log && echo tick,0x1 >>isolate-0x3-3-v8.log && "
		      "touch -d yesterday isolate-0x4-4-v8.log");
	node_logs_remove("work", clock_read_ns(CLOCK_REALTIME) - 600 * NS_PER_S);
	assert_string_equal(fixture_shell("cd work && find . -type f | sort | tr '\\n' ' '"),
			    "./isolate-0x3-3-v8.log ./isolate-0x4-4-v8.log ./notes.log ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_logs_that_nobody_asked_for_are_removed),
	};

	return cmocka_run_group_tests_name("node_logs", tests, fixture_setup, fixture_teardown);
}
