#include "collector/process/space.h"

#include "unit.h"

#define PAGE UINT64_C(4096)
enum {
	PAGES = 64,
	ANONYMOUS = -1
};

struct page {
	int64_t inode; /* 0 if unmapped */
	uint64_t offset;
};

static struct map_report report_of(uint64_t first, uint64_t count, int64_t inode, uint64_t offset)
{
	return (struct map_report){ .start = first * PAGE,
				    .end = (first + count) * PAGE,
				    .offset = offset,
				    .inode = inode == ANONYMOUS ? 0 : inode,
				    .path = inode == ANONYMOUS ? "//anon" : "/lib/some.so" };
}

static void map_pages(struct space **space, uint64_t first, uint64_t count, int64_t inode,
		      uint64_t time_ns)
{
	struct map_report report = report_of(first, count, inode, 0);

	space_map(space, &report, time_ns);
}

static int64_t inode_at(const struct space *space, uint64_t page)
{
	const struct mapping *mapping = space_find(space, page * PAGE + 1);

	if (!mapping)
		return 0;
	return mapping->origin ? (int64_t)mapping->origin->inode : ANONYMOUS;
}

static void assert_matches(const struct space *space, const struct page *model)
{
	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *mapping = space_find(space, page * PAGE);

		assert_int_equal(inode_at(space, page), model[page].inode);
		if (model[page].inode > 0)
			assert_int_equal(mapping->offset + page * PAGE - mapping->start,
					 model[page].offset);
	}
}

static void a_page_shows_its_latest_mapping_and_a_shared_space_stays_as_it_was(void **state)
{
	(void)state;
	srandom(1);
	for (int round = 0; round < 200; round++) {
		struct page model[PAGES] = { 0 }, before[PAGES];
		struct space *space = space_new();

		for (int i = 1; i <= 30; i++) {
			uint64_t first = 1 + random_below(PAGES - 9), count = 1 + random_below(8);
			int64_t inode = random_below(3) ? i : ANONYMOUS;
			struct map_report report = report_of(first, count, inode, i * PAGE);
			struct space *shared = random_below(2) ? space_hold(space) : NULL;

			memcpy(before, model, sizeof(model));
			for (uint64_t page = 0; page < count; page++)
				model[first + page] = (struct page){ inode, (i + page) * PAGE };
			space_map(&space, &report, i);
			if (i % 5 == 0) {
				first = random_below(PAGES - 2);
				model[first] = model[first + 1] = (struct page){ 0 };
				space_unmap(&space, first * PAGE, (first + 2) * PAGE);
			}
			assert_matches(space, model);
			if (shared)
				assert_matches(shared, before);
			space_drop(shared);
		}
		space_drop(space);
	}
}

static void generated_code_page_by_page_stays_one_mapping(void **state)
{
	struct map_report again = report_of(5, 1, ANONYMOUS, 0);
	struct space *space = space_new();

	(void)state;
	for (uint64_t page = 1; page < PAGES; page++)
		map_pages(&space, page, 1, ANONYMOUS, page);
	assert_int_equal(space->mappings.count, 1);
	assert_false(space_map(&space, &again, PAGES));
	space_drop(space);
}

static void a_scan_drops_what_is_gone_and_keeps_what_is_newer(void **state)
{
	struct space *known = space_new();
	struct scan scan = { 0 };

	(void)state;
	map_pages(&known, 1, 2, 11, 10);
	map_pages(&known, 4, 2, 12, 10);
	map_pages(&known, 8, 2, 14, 30);
	array_push(&scan.mappings, report_of(1, 2, 11, 0));
	array_push(&scan.mappings, report_of(8, 2, 13, 0));

	struct space *trusted = space_from_scan(&scan, 20, known, true);
	struct space *distrusted = space_from_scan(&scan, 20, known, false);

	assert_ptr_equal(space_find(trusted, PAGE)->origin, space_find(known, PAGE)->origin);
	assert_ptr_not_equal(space_find(distrusted, PAGE)->origin, space_find(known, PAGE)->origin);
	assert_int_equal(inode_at(trusted, 4), 0);
	assert_int_equal(inode_at(trusted, 8), 14);
	assert_true(space_find(trusted, 8 * PAGE)->has_replaced_file);
	assert_false(space_find(trusted, PAGE)->has_replaced_file);
	space_drop(known);
	space_drop(trusted);
	space_drop(distrusted);
	scan_clear(&scan);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_page_shows_its_latest_mapping_and_a_shared_space_stays_as_it_was),
		cmocka_unit_test(generated_code_page_by_page_stays_one_mapping),
		cmocka_unit_test(a_scan_drops_what_is_gone_and_keeps_what_is_newer),
	};

	return cmocka_run_group_tests_name("space", tests, NULL, NULL);
}
