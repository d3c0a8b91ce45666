#include "collector/process/images.h"

#include "unit.h"

static const struct image_key shell = { .start_ns = 1, .pid = 100, .exec_id = 7 };
static const struct image_key child = { .start_ns = 50, .pid = 101, .exec_id = 7 };
static const struct image_key child_after_exec = { .start_ns = 50, .pid = 101, .exec_id = 8 };

static struct atoms atoms;
static struct images images;

static void map_file(uint32_t pid, uint64_t start, const char *path)
{
	images_map(&images, pid, &(struct map_report){ start, start + 4096, 0, 1, start, path },
		   20);
}

static const char *path_at(const struct image_key *key, uint64_t address)
{
	const struct mapping *mapping = space_find(images_find(&images, key)->space, address);

	return mapping ? mapping->origin->path : "";
}

/* A shell that was seen from its exec on, and its child. */
static int set_up(void **state)
{
	(void)state;
	atoms_init(&atoms);
	images_init(&images, &atoms, NULL, NULL);
	images_meet(&images, &(struct image_key){ shell.start_ns, shell.pid, shell.exec_id - 1 },
		    5);
	images_exec(&images, shell.pid, 10);
	map_file(shell.pid, 0x1000, "/bin/sh");
	map_file(shell.pid, 0x8000, "/lib/ld.so");
	images_fork(&images, &(struct process_record){ { .time_ns = 50 }, child, shell });
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	images_clear(&images);
	assert_int_equal(atoms.size_bytes, 0);
	atoms_clear(&atoms);
	return 0;
}

static void a_child_has_its_parents_mappings_but_not_the_later_ones(void **state)
{
	(void)state;
	map_file(shell.pid, 0x4000, "/lib/plugin.so");
	assert_int_equal(images_need_space(&images, images_find(&images, &child), 0), IS_READY);
	assert_string_equal(images_find(&images, &child)->exe, "/bin/sh");
	assert_string_equal(path_at(&child, 0x8000), "/lib/ld.so");
	assert_string_equal(path_at(&child, 0x4000), "");
	assert_string_equal(path_at(&shell, 0x4000), "/lib/plugin.so");
}

static void exec_starts_afresh_and_the_old_image_keeps_its_label(void **state)
{
	(void)state;
	images_exec(&images, child.pid, 60);
	map_file(child.pid, 0x1000, "/bin/ls");
	assert_string_equal(images_find(&images, &child_after_exec)->exe, "/bin/ls");
	assert_string_equal(path_at(&child_after_exec, 0x8000), "");
	assert_string_equal(images_find(&images, &child)->exe, "/bin/sh");
	assert_null(images_find(&images, &child)->space);
}

static void a_reused_pid_inherits_nothing_even_if_the_exit_was_missed(void **state)
{
	struct image *reuser = images_meet(&images, &(struct image_key){ 90, child.pid, 7 }, 90);

	(void)state;
	assert_false(reuser->is_complete);
	assert_null(reuser->exe);
	assert_int_equal(images_find(&images, &child)->ended_ns, 90);
	/* A late sample of an earlier program does not displace it. */
	assert_int_not_equal(images_meet(&images, &child_after_exec, 95)->ended_ns, 0);
	assert_int_equal(reuser->ended_ns, 0);
}

static void an_ended_image_stays_while_it_is_walked_or_held(void **state)
{
	struct image *image = images_find(&images, &child);

	(void)state;
	image_begin_walk(image);
	images_exit(&images, &(struct process_record){ .header.time_ns = 70, .image = child });
	images_forget(&images, 100);
	assert_string_equal(path_at(&child, 0x1000), "/bin/sh");
	image_end_walk(image);
	images_forget(&images, 70);
	assert_non_null(images_find(&images, &child));
	images_forget(&images, 100);
	assert_int_equal(images.by_key.count, 1);
}

static void an_image_that_left_the_scope_is_scanned_again_when_it_returns(void **state)
{
	(void)state;
	images_meet(&images, &shell, 10 * NS_PER_S);
	images_end_unswept(&images, 10 * NS_PER_S);
	assert_int_equal(images.live_by_pid.count, 1);

	struct image *image = images_meet(&images, &child, 20 * NS_PER_S);

	assert_int_equal(image->ended_ns, 0);
	assert_false(image->is_complete);
}

static void events_of_unknown_processes_leave_no_trace(void **state)
{
	size_t count = images.by_key.count;

	(void)state;
	images_exec(&images, 999, 60);
	map_file(999, 0x1000, "/bin/other");
	assert_int_equal(images.by_key.count, count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_child_has_its_parents_mappings_but_not_the_later_ones, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			exec_starts_afresh_and_the_old_image_keeps_its_label, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_reused_pid_inherits_nothing_even_if_the_exit_was_missed, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(an_ended_image_stays_while_it_is_walked_or_held,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			an_image_that_left_the_scope_is_scanned_again_when_it_returns, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(events_of_unknown_processes_leave_no_trace, set_up,
						tear_down),
	};

	return cmocka_run_group_tests_name("images", tests, NULL, NULL);
}
