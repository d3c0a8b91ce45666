/* A history.db that is read without SQLite, and salvaged. An input is the file. Whatever is
 * salvaged must pass the checks for damage, or the new file would be set aside in turn. */
#include <errno.h>

#include "../unit/sample_history.h"
#include "fuzz.h"
#include "server/store/inspect.h"
#include "server/store/raw_database.h"
#include "server/store/salvage.h"

static sqlite3 *target;

static void set_up(void)
{
	if (target)
		return;
	require(rig_set_up(NULL) == 0);

	auto_free char *path = rig_path("");

	require(database_open(path, &target) == 0 && rig_tear_down(NULL) == 0);
}

void fuzz_seed(void)
{
	for (unsigned busyness = 4; busyness <= 400; busyness *= 10) {
		require(rig_set_up(NULL) == 0);
		for (int chapter = 0; chapter < 2; chapter++) {
			rig_restart();
			rig_run(chapter ? 1 : 4, 10 * NS_PER_S, chapter ? busyness : 4, NULL);
		}
		rig_close();

		auto_buffer seed = rig_read_file("");

		fuzz_add_seed(&seed);
		require(rig_tear_down(NULL) == 0);
	}
}

static void salvage(const struct raw_database *raw)
{
	loss_list losses = { 0 };

	require(database_run(target, "BEGIN") == 0);
	array_foreach(chapter, &raw->chapters)
		require(salvage_chapter(chapter, target, &losses) == 0);
	require(inspect_contents(target, 0) == 0);
	database_end(target, -ECANCELED);
	array_free(&losses);
}

void fuzz_run(struct cursor input)
{
	scoped(raw_database) *raw = NULL;

	set_up();

	/* A link such as fuzz_path()'s would not be followed. */
	require(rig_set_up(NULL) == 0);
	rig_write_file("", &(struct buffer){ (char *)input.at, .size = input.left });

	auto_free char *path = rig_path("");
	int r = raw_database_open(path, false, &raw);

	require(rig_tear_down(NULL) == 0);
	require(r == 0 || r == -EPROTO);
	if (r == 0)
		salvage(raw);
}
