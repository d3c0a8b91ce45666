#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/workers/worker_pool.h"
#include "helper/sandbox.h"
#include "object_fixture.h"

enum {
	MEMORY_BYTES = 64 << 20
};

/* Returns the number of the first thing that goes as it should not, or 0. */
static int try_things(int channel, int file)
{
	int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	pid_t parent = getppid();
	struct statx extended;
	struct stat status;
	char byte;

	if (sandbox_enter(channel, MEMORY_BYTES) < 0)
		return 100;

	const bool outcomes[] = {
		pread(file, &byte, 1, 0) == 1,
		mmap(NULL, MEMORY_BYTES / 2, PROT_READ, anonymous, -1, 0) != MAP_FAILED,
		mmap(NULL, MEMORY_BYTES, PROT_READ, anonymous, -1, 0) == MAP_FAILED &&
			errno == ENOMEM,
		mmap(NULL, 1, PROT_EXEC, anonymous, -1, 0) == MAP_FAILED && errno == EPERM,
		mmap(NULL, 1, PROT_READ, MAP_PRIVATE, file, 0) == MAP_FAILED && errno == EPERM,
		open("/dev/null", O_RDONLY) < 0 && errno == EPERM,
		socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == EPERM,
		syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) < 0 && errno == EPERM,
		execl("/bin/false", "false", NULL) < 0 && errno == EPERM,
		kill(parent, 0) < 0 && errno == EPERM,
		tgkill(parent, parent, 0) < 0 && errno == EPERM,
		fstat(file, &status) == 0 && S_ISREG(status.st_mode),
		fstat(-1, &status) < 0 && errno == EBADF,
		fstatat(file, "", &status, AT_EMPTY_PATH) == 0,
		fstatat(file, "/", &status, AT_EMPTY_PATH) < 0 && errno == EPERM,
		fstatat(AT_FDCWD, "", &status, AT_EMPTY_PATH) < 0,
		stat("/", &status) < 0 && errno == EPERM,
		statx(file, "/", AT_EMPTY_PATH, STATX_TYPE, &extended) < 0 && errno == EPERM,
		access("/", F_OK) < 0 && errno == EPERM,
		readlink("/proc/self/exe", &byte, 1) < 0 && errno == EPERM,
	};

	for (size_t i = 0; i < COUNT_OF(outcomes); i++)
		if (!outcomes[i])
			return (int)i + 1;
	return 0;
}

static void sandbox_allows_reading_and_computing_only(void **state)
{
	auto_close int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	pid_t child = fork();
	int status;

	(void)state;
	if (child == 0)
		_exit(try_things(-1, file));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), 0);
}

/* Waits until this process has @count workers, and returns the first one's PID. */
static pid_t await_workers(int count)
{
	return (pid_t)strtol(
		fixture_shell("for i in $(seq 600); do "
			      "set -- $(pgrep -x dwell-object -P $(pgrep -x dwell-spawner -P %d)); "
			      "[ $# = %d ] && echo $1 && exit; sleep 0.05; done; false",
			      getpid(), count),
		NULL, 10);
}

/* Leaves the program "large", which has enough DWARF for its worker to be kept. */
static int build_large(void **state)
{
	if (fixture_setup(state) < 0)
		return -1;
	fixture_shell(
		"gcc -O2 -g -o large $SAMPLES/plain.c && "
		"objcopy --dump-section .debug_str=strings large && truncate -s 4M strings && "
		"objcopy --update-section .debug_str=strings large");
	return 0;
}

static pid_t start_kept_worker(void)
{
	scoped(fixture_file) *file = fixture_open("large");

	assert_string_equal(fixture_describe(file, fixture_offset_of("large", "in_inner")),
			    FIXTURE_INLINED);
	return await_workers(1);
}

static void worker_has_no_privileges_and_holds_no_file(void **state)
{
	pid_t pid = start_kept_worker();
	const char *status = fixture_shell("cat /proc/%d/status", pid);

	(void)state;
	assert_non_null(strstr(status, "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000\n"));
	assert_non_null(strstr(status, "NoNewPrivs:\t1\nSeccomp:\t2\n"));
	assert_null(strstr(status, "Uid:\t0\t"));
	/* Its socket, and stderr for the sanitizer. Only root may look. */
	assert_string_equal(fixture_shell("ls /proc/%d/fd | xargs", pid), "2 3\n");
}

static void kept_worker_answers_again_and_is_replaced_when_it_dies(void **state)
{
	pid_t pid = start_kept_worker();

	(void)state;
	assert_int_equal(start_kept_worker(), pid);
	kill(pid, SIGKILL);
	assert_int_not_equal(start_kept_worker(), pid);
	fixture_restart(0);
	await_workers(0);
}

static void stalled_worker_is_replaced(void **state)
{
	pid_t pid = start_kept_worker();

	(void)state;
	kill(pid, SIGSTOP);
	assert_int_not_equal(start_kept_worker(), pid);
	fixture_restart(0);
}

static void workers_share_one_amount_of_memory(void **state)
{
	struct worker_pool *pool = worker_pool_new(fixture.spawner, 100);
	struct worker first, second;

	(void)state;
	assert_int_equal(worker_pool_start(pool, 60, 0, &first), 0);
	assert_int_equal(worker_pool_start(pool, 60, NS_PER_MS, &second), -ETIMEDOUT);
	worker_pool_park(pool, &first, 1);
	assert_int_equal(worker_pool_start(pool, 60, 0, &second), 0);
	assert_false(worker_pool_resume(pool, 1, &first));

	worker_pool_park(pool, &second, 2);
	worker_pool_expire(pool, 0);
	assert_true(worker_pool_resume(pool, 2, &second));
	worker_pool_park(pool, &second, 2);
	worker_pool_expire(pool, clock_now_ns() + 1);
	assert_false(worker_pool_resume(pool, 2, &second));
	worker_pool_free(pool);
}

struct asker {
	pthread_t thread;
	const struct fixture_file *file;
	uint64_t offset;
	int answered;
};

static void *ask_often(void *argument)
{
	struct asker *asker = argument;

	for (int i = 0; i < 10; i++) {
		scoped(object_names) *names = NULL;

		asker->answered += fixture_name(&asker->file->source, &asker->file->info,
						&asker->offset, 1, &names) == 0 &&
				   names->places[0].line_count == 3;
	}
	return NULL;
}

static void more_threads_than_there_is_memory_for_take_turns(void **state)
{
	scoped(fixture_file) *file = fixture_open("large");
	struct asker askers[8];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(askers); i++)
		askers[i] = (struct asker){ .file = file,
					    .offset = fixture_offset_of("large", "in_inner") };
	for (size_t i = 0; i < COUNT_OF(askers); i++)
		assert_int_equal(pthread_create(&askers[i].thread, NULL, ask_often, &askers[i]), 0);
	for (size_t i = 0; i < COUNT_OF(askers); i++)
		pthread_join(askers[i].thread, NULL);
	for (size_t i = 0; i < COUNT_OF(askers); i++)
		assert_int_equal(askers[i].answered, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sandbox_allows_reading_and_computing_only),
		cmocka_unit_test(worker_has_no_privileges_and_holds_no_file),
		cmocka_unit_test(kept_worker_answers_again_and_is_replaced_when_it_dies),
		cmocka_unit_test(stalled_worker_is_replaced),
		cmocka_unit_test(workers_share_one_amount_of_memory),
		cmocka_unit_test(more_threads_than_there_is_memory_for_take_turns),
	};

	return cmocka_run_group_tests(tests, build_large, fixture_teardown);
}
