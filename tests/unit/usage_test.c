#include "base/usage.h"

#include <sys/mman.h>

#include "unit.h"

static void own_memory_grows_by_the_pages_that_are_touched(void **state)
{
	(void)state;
	size_t size = 32 << 20;
	uint64_t before = usage_own_memory_bytes();
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	assert_in_range(usage_own_memory_bytes() - before, size * 3 / 4, size * 5 / 4);
	munmap(pages, size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(own_memory_grows_by_the_pages_that_are_touched),
	};

	return cmocka_run_group_tests_name("usage", tests, NULL, NULL);
}
