#include "base/memory.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

#define MB (1L << 20)
#define LIMIT (8192 * MB)
/* The process's own size moves a little. */
#define SLACK (8 * MB)

static void leave_room(size_t bytes)
{
	memory_set_outside(0);
	poll(NULL, 0, 2);
	memory_set_outside(memory_room_bytes() - bytes);
}

static void without_a_limit_every_share_is_whole(void **state)
{
	(void)state;
	assert_int_equal(memory_allowance(12345), 12345);
	assert_false(memory_is_tight());
}

static void shares_shrink_with_the_room_down_to_an_eighth(void **state)
{
	(void)state;
	memory_set_limit(LIMIT);
	leave_room(LIMIT / 2);
	assert_int_equal(memory_allowance(800), 800);
	assert_false(memory_is_tight());
	leave_room(LIMIT / 4);
	assert_in_range(memory_allowance(800), 390, 410);
	assert_true(memory_is_tight());
	memory_set_outside(2 * LIMIT);
	assert_int_equal(memory_room_bytes(), 0);
	assert_int_equal(memory_allowance(800), 100);
}

static void a_claim_takes_room_until_it_is_given_back(void **state)
{
	(void)state;
	memory_set_limit(LIMIT);
	leave_room(LIMIT / 2);
	memory_claim(LIMIT / 4);
	assert_in_range(memory_room_bytes(), LIMIT / 4 - SLACK, LIMIT / 4 + SLACK);
	assert_false(memory_is_tight());
	memory_claim(-LIMIT / 4);
	assert_in_range(memory_room_bytes(), LIMIT / 2 - SLACK, LIMIT / 2 + SLACK);
}

static void pages_that_are_touched_take_room(void **state)
{
	(void)state;
	memory_set_limit(LIMIT);
	memory_set_outside(0);
	poll(NULL, 0, 2);

	size_t before_bytes = memory_room_bytes();
	void *pages = mmap(NULL, 64 * MB, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	poll(NULL, 0, 2);
	assert_in_range(before_bytes - memory_room_bytes(), 64 * MB - SLACK, 64 * MB + SLACK);
	munmap(pages, 64 * MB);
}

static void both_processes_count_the_other_and_only_one_writes_the_ledger(void **state)
{
	int ledger_fd, statm_fd, status;

	(void)state;
	memory_set_limit(LIMIT);
	assert_int_equal(memory_share(&ledger_fd, &statm_fd), 0);
	assert_ptr_equal(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, ledger_fd, 0), MAP_FAILED);
	assert_int_equal(write(ledger_fd, "", 1), -1);
	poll(NULL, 0, 2);

	size_t alone_bytes = memory_used_bytes();
	pid_t child = fork();

	if (child == 0) {
		if (memory_join(ledger_fd, statm_fd) < 0 ||
		    mmap(NULL, 64 * MB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
			 0) == MAP_FAILED)
			_exit(EXIT_FAILURE);
		raise(SIGSTOP);
		_exit(memory_used_bytes() >= LIMIT / 2 + 64 * MB ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	waitpid(child, &status, WUNTRACED);
	memory_count_process(child);
	poll(NULL, 0, 2);

	size_t together_bytes = memory_used_bytes();

	memory_set_outside(LIMIT / 2 + 64 * MB);
	kill(child, SIGCONT);
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
	assert_true(together_bytes >= alone_bytes + 64 * MB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_a_limit_every_share_is_whole),
		cmocka_unit_test(shares_shrink_with_the_room_down_to_an_eighth),
		cmocka_unit_test(a_claim_takes_room_until_it_is_given_back),
		cmocka_unit_test(pages_that_are_touched_take_room),
		cmocka_unit_test(both_processes_count_the_other_and_only_one_writes_the_ledger),
	};

	return cmocka_run_group_tests_name("memory", tests, NULL, NULL);
}
