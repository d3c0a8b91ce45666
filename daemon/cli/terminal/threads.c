#include <sys/param.h>

#include "cli/terminal/wait_entry.h"
#include "cli/terminal/waits.h"
#include "server/render/amount.h"

enum {
	MAX_NAMED_THREADS = 4
};

static int compare_groups(const void *first, const void *second)
{
	const struct entry_group *a = first, *b = second;
	int order = entry_is_idle(*a->entries.items) - entry_is_idle(*b->entries.items);

	return order ?: compare_numbers(b->longest_ns, a->longest_ns);
}

static bool is_one_process(const struct entry_group *group)
{
	array_foreach(thread, &group->entries)
		if (strcmp(entry_label(*thread, "pid"),
			   entry_label(*group->entries.items, "pid")) != 0)
			return false;
	return true;
}

static void add_headline(struct page *page, const struct entry_group *group)
{
	struct json_object *first = *group->entries.items;
	struct amount shortest = amount_format(group->shortest_ns, "nanoseconds");
	struct amount longest = amount_format(group->longest_ns, "nanoseconds");
	auto_buffer line = { 0 };

	if (group->entries.count == 1)
		entry_print_thread(&line, first);
	else if (!is_one_process(group))
		buffer_printf(&line, "%zu threads of %s", group->entries.count,
			      entry_program(first));
	else
		buffer_printf(&line, "%zu threads of %s[%s]", group->entries.count,
			      entry_label(first, "comm"), entry_label(first, "pid"));
	buffer_printf(&line, "  ");
	entry_print_state(&line, first);
	if (group->longest_ns)
		buffer_printf(&line, " for %s", shortest.text);
	if (strcmp(shortest.text, longest.text) != 0)
		buffer_printf(&line, " to %s", longest.text);
	page_add(page, PAGE_BOLD, "%s", line.data);
}

static void add_names(struct page *page, const struct entry_group *group)
{
	auto_buffer line = { 0 };

	for (size_t i = 0; i < MIN(group->entries.count, MAX_NAMED_THREADS); i++)
		buffer_printf(&line, "%s%s[%s]", i ? ", " : "",
			      entry_label(group->entries.items[i], "thread"),
			      entry_label(group->entries.items[i], "tid"));
	if (group->entries.count > MAX_NAMED_THREADS)
		buffer_printf(&line, " and %zu more", group->entries.count - MAX_NAMED_THREADS);
	page_add(page, PAGE_PLAIN, "  %s", line.data);
}

bool waits_print_threads(struct json_object *reply, struct page *page)
{
	struct json_object *threads = entry_get(reply, "threads");

	if (!json_object_is_type(threads, json_type_array))
		return false;

	auto_entry_groups groups = entry_groups_make(threads, entry_print_key);
	size_t count = entry_count(threads), idle_count = 0;
	auto_buffer time = { 0 };

	array_sort(&groups.list, compare_groups);
	array_foreach(group, &groups.list) {
		add_headline(page, group);
		if (group->entries.count > 1)
			add_names(page, group);
		entry_add_stack(page, *group->entries.items);
		page_add_blank(page);
		idle_count += entry_is_idle(*group->entries.items) ? group->entries.count : 0;
	}
	entry_print_time(&time, entry_text(reply, "time"));
	page_add(page, PAGE_PLAIN, "%zu thread%s at %s, %zu of them idle.", count,
		 count == 1 ? "" : "s", time.data, idle_count);
	entry_add_comments(page, reply);
	return true;
}
