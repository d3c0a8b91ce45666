/* The server's sandbox and its file broker, with real calls from a child of this program. */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <netdb.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/thread.h"
#include "helper/file_broker.h"
#include "helper/helper.h"
#include "helper/privileges.h"
#include "helper/server_sandbox.h"
#include "server/store/database.h"
#include "unit.h"

/* cmocka cannot report from a child. */
#define check(condition)                                                                           \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "line %d: not %s: %m\n", __LINE__, #condition), _exit(1)))
#define check_fails(call, error) check((call) < 0 && errno == (error))
#define check_filtered(call) check_fails(call, ENOSYS)

static char home[] = "/tmp/dwell-confinement-XXXXXX"; /* mode 0700, and the working directory */
static struct spawner *spawner, *servers_spawner;
static file_grants grants;

static int set_up(void **state)
{
	(void)state;
	if (!mkdtemp(home) || chdir(home) < 0)
		return -1;
	file_grants_add(&grants, GRANT_DATA_DIR, "./data/");
	file_grants_add(&grants, GRANT_FILE, "token");
	file_grants_add(&grants, GRANT_FILE, "stuck");
	file_grants_add(&grants, GRANT_SOURCE_TREE, "src");
	/* NOLINTNEXTLINE(cert-env33-c) */
	if (system("umask 077 && mkdir -p data/debuginfod src/.git && mkfifo stuck && "
		   "echo one | tee token other src/a.c src/.git/config > data/debuginfod/a && "
		   "ln -s ../other data/link && ln -s ../other src/link.c") != 0)
		return -1;
	return spawner_new(&spawner);
}

static int tear_down(void **state)
{
	(void)state;
	spawner_free(spawner);
	array_free(&grants);
	return remove_tree(home);
}

static int wait_for_ever(int socket)
{
	check(helper_die_at_hangup(socket) == 0);
	check(write(socket, "", 1) == 1);
	return pause();
}

static pid_t start_confined(void (*run)(void))
{
	auto_close int socket = file_broker_start(spawner, &grants);

	assert_true(socket >= 0);

	pid_t child = fork();

	if (child == 0) {
		check(file_broker_use(socket) == 0);
		check(server_sandbox_enter(wait_for_ever, &servers_spawner) == 0);
		run();
		_exit(0);
	}
	return child;
}

static void assert_succeeds(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static bool holds(const char *path, const char *text)
{
	auto_buffer found = { 0 };

	return file_read(&found, path, 100) == 0 && strcmp(found.data, text) == 0;
}

/* Each has arguments with which it would do no harm if it were allowed. */
static void try_forbidden_calls(void)
{
	pid_t parent = getppid();

	check_filtered(execl("/bin/false", "false", NULL));
	check_filtered(syscall(SYS_execveat, -1, "", NULL, NULL, 0));
	check_filtered(syscall(SYS_ptrace, -1, parent, 0, 0));
	check_filtered(syscall(SYS_bpf, -1, NULL, 0));
	check_filtered(syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0));
	check_filtered(syscall(SYS_process_vm_readv, parent, NULL, 0, NULL, 0, 0));
	check_filtered(syscall(SYS_io_uring_setup, 0, NULL));
	check_filtered(syscall(SYS_unshare, 0));
	check_filtered(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
	check_filtered(kill(parent, 0));
	check_filtered(tgkill(parent, parent, 0));
	check_filtered(syscall(SYS_pidfd_send_signal, -1, 0, NULL, 0));
	check_filtered(fcntl(-1, F_SETOWN, parent));
	check_filtered(ioctl(-1, TIOCSTI, ""));
	check_filtered(prlimit(parent, RLIMIT_CPU, NULL, NULL));
	check_filtered(prctl(PR_SET_DUMPABLE, 1));
	check_filtered(socket(AF_PACKET, SOCK_RAW, 0));
	check_filtered(open("/dev/null", O_WRONLY));
	check_filtered(open("made", O_RDONLY | O_CREAT, 0600));
	check_filtered(symlink("token", "data/made"));
	check_filtered(link("token", "data/made"));
	check_filtered(rename("absent", "made"));
	check_filtered(mkdir("data/made", 0700));
	check_filtered(fchmod(-1, 04755));
}

static void the_server_cannot_run_programs_reach_processes_or_change_files(void **state)
{
	(void)state;
	assert_succeeds(start_confined(try_forbidden_calls));
}

static void look_up_names(void *unused)
{
	struct addrinfo *found;

	(void)unused;
	check(getaddrinfo("localhost", "80", NULL, &found) == 0);
	check(getpwuid(0));
}

static void do_ordinary_work(void)
{
	struct named_thread thread = { 0 };

	check(getuid() != 0 && getgid() != 0);
	check(thread_start(&thread, "names", look_up_names, NULL) == 0);
	thread_join(&thread);
}

static void the_server_is_not_root_and_can_start_threads_and_look_up_names(void **state)
{
	(void)state;
	assert_succeeds(start_confined(do_ordinary_work));
}

static void use_helpers(void)
{
	struct spawned helper;
	char byte;

	check(spawner_fork(servers_spawner, "waiter", wait_for_ever, &helper) == 0);
	check(read(helper.socket, &byte, 1) == 1);
	close(helper.socket);
	check(poll(&(struct pollfd){ helper.pidfd, POLLIN, 0 }, 1, 60000) == 1);
	check(spawner_fork(servers_spawner, "other", close, &helper) == -EPIPE);
	spawner_free(servers_spawner);
}

static void the_server_can_start_and_end_its_one_helper_and_no_other(void **state)
{
	(void)state;
	assert_succeeds(start_confined(use_helpers));
}

static void keep_files(void)
{
	sqlite3 *database = NULL;
	struct stat status;

	check(file_replace("data/note", "kept", 4) == 0 && holds("data/note", "kept"));
	check(file_chmod("data/note", 06777) == 0);
	check(file_stat("data/note", &status) == 0 && status.st_mode == (S_IFREG | 0600));
	check(file_unlink("data/note") == 0);
	check_fails(file_stat("data/note", &status), ENOENT);
	check(file_open("data", O_TMPFILE | O_WRONLY, 0600) >= 0);
	check(database_open("./data//" DATABASE_NAME, &database) == 0);
	check(database_run(database, "CREATE TABLE t (n); INSERT INTO t VALUES (7)") == 0);
	check(database_number(database, "SELECT n FROM t") == 7);
	check(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 }) == 0);
	check(file_stat("data/" DATABASE_NAME, &status) == 0);
	check_fails(file_open("data/" DATABASE_NAME, O_RDONLY, 0), EMFILE);
}

static void the_server_keeps_files_under_a_private_parent_and_owns_none(void **state)
{
	struct stat status;

	(void)state;
	assert_succeeds(start_confined(keep_files));
	assert_int_equal(stat("data/" DATABASE_NAME, &status), 0);
	assert_int_equal(status.st_uid, geteuid());
}

static void ask_for_other_files(void)
{
	check(holds("token", "one\n"));
	check_fails(file_open("token", O_RDWR, 0), EACCES);
	check_fails(file_open("token", O_RDONLY | O_TRUNC, 0), EACCES);
	check_fails(file_unlink("token"), EACCES);
	check_fails(file_open("other", O_RDONLY, 0), EACCES);
	check_fails(file_open("data/../other", O_RDONLY, 0), EACCES);
	check_fails(file_open("data/link", O_RDONLY, 0), ELOOP);
	check_fails(file_chmod("data/link", 0), EOPNOTSUPP);
	check_fails(file_open("data/debuginfod/a", O_RDONLY, 0), EACCES);
	check_fails(file_rename("data/debuginfod", "data/moved"), EACCES);
	check_fails(file_rename("data/link", "data/debuginfod"), EACCES);
	check_fails(file_rename("data/link", "moved"), EACCES);
	check(file_open_in_root("src", "/a.c") >= 0);
	check(file_open_in_root("src", "/.git/config") == -EACCES);
	check(file_open_in_root("src", "/link.c") == -ENOENT);
	check(file_open_in_root(".", "/other") == -EACCES);
}

static void the_broker_opens_only_what_is_granted(void **state)
{
	(void)state;
	assert_succeeds(start_confined(ask_for_other_files));
}

static void no_path_leads_out_of_the_data_directory(void **state)
{
	const char *const steps[] = { "data", "data",  "..", ".",   "",  "debuginfod",
				      "link", "other", "a",  "src", home };
	struct stat status;
	int granted = 0;

	(void)state;
	srandom(16);
	for (int round = 0; round < 5000; round++) {
		auto_buffer path = { 0 };

		buffer_printf(&path, "%s", steps[random_below(COUNT_OF(steps))]);
		for (uint64_t left = random_below(5); left; left--)
			buffer_printf(&path, "/%s", steps[random_below(COUNT_OF(steps))]);

		struct file_call call = { FILE_STAT, .path = path.data };

		if (file_grants_call(&grants, &call, &status) < 0)
			continue;
		granted++;
		/* The only entry that the server may see so far. */
		assert_true(S_ISLNK(status.st_mode));
	}
	assert_true(granted > 0);
}

static void open_stuck_file(void *unused)
{
	(void)unused;
	file_open("stuck", O_RDONLY, 0);
}

static void read_token_until_it_changes(void)
{
	alarm(60);
	check(thread_start(NULL, "stuck", open_stuck_file, NULL) == 0);
	check(holds("token", "one\n"));
	check(file_replace("data/ready", "", 0) == 0);
	while (!holds("token", "two\n"))
		g_usleep(1000);
}

static void a_replaced_file_is_read_anew_while_another_is_stuck(void **state)
{
	pid_t child = start_confined(read_token_until_it_changes);

	(void)state;
	for (int i = 0; i < 60000 && access("data/ready", F_OK) < 0; i++)
		g_usleep(1000);
	assert_int_equal(file_replace("token", "two\n", 4), 0);
	assert_succeeds(child);
}

static void kept_capabilities_are_all_that_is_left_in_each_set(void **state)
{
	pid_t child = fork();

	(void)state;
	if (child == 0) {
		auto_buffer status = { 0 };

		check(privileges_keep(CAPABILITY(KILL)) == 0);
		check(buffer_read_file(&status, "/proc/self/status", 1 << 16) == 0);
		check(strstr(status.data, "CapInh:\t0000000000000000\nCapPrm:\t0000000000000020\n"
					  "CapEff:\t0000000000000020\nCapBnd:\t0000000000000020\n"
					  "CapAmb:\t0000000000000000\nNoNewPrivs:\t1\n"));
		_exit(0);
	}
	assert_succeeds(child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_server_cannot_run_programs_reach_processes_or_change_files),
		cmocka_unit_test(the_server_is_not_root_and_can_start_threads_and_look_up_names),
		cmocka_unit_test(the_server_can_start_and_end_its_one_helper_and_no_other),
		cmocka_unit_test(the_broker_opens_only_what_is_granted),
		cmocka_unit_test(no_path_leads_out_of_the_data_directory),
		cmocka_unit_test(the_server_keeps_files_under_a_private_parent_and_owns_none),
		cmocka_unit_test(a_replaced_file_is_read_anew_while_another_is_stuck),
		cmocka_unit_test(kept_capabilities_are_all_that_is_left_in_each_set),
	};

	return cmocka_run_group_tests_name("confinement", tests, set_up, tear_down);
}
