#include <sys/param.h>

#include "base/interner.h"
#include "profile/labels.h"
#include "render/amount.h"
#include "terminal/wait_entry.h"
#include "terminal/waits.h"

enum {
	MAX_NAMED_THREADS = 4
};

/* The threads of a program that have the same state and stack. */
struct group {
	ARRAY(struct json_object *) threads;
	int64_t shortest_ns, longest_ns;
	bool is_idle, has_several_processes;
};

typedef ARRAY(struct group) group_list;

static void join_group(struct group *group, struct json_object *thread)
{
	int64_t duration_ns = entry_number(thread, "duration_ns");

	array_push(&group->threads, thread);
	group->shortest_ns =
		group->threads.count == 1 ? duration_ns : MIN(group->shortest_ns, duration_ns);
	group->longest_ns = MAX(group->longest_ns, duration_ns);
	group->is_idle = strcmp(entry_label(thread, "idle"), LABEL_TRUE) == 0;
	group->has_several_processes |=
		strcmp(entry_label(thread, "pid"), entry_label(*group->threads.items, "pid")) != 0;
}

/* The kernel's threads each have a name of their own, and no executable. */
static const char *program_of(struct json_object *thread)
{
	struct json_object *frames = entry_get(thread, "frames");
	bool is_kernel =
		entry_count(frames) && !*entry_label(thread, "exe") &&
		strcmp(entry_text(json_object_array_get_idx(frames, 0), "kind"), "kernel") == 0;

	return is_kernel ? "the kernel" : entry_label(thread, "comm");
}

static group_list make_groups(struct json_object *threads)
{
	struct interner keys = INTERNER_EMPTY;
	group_list groups = { 0 };

	for (size_t i = 0; i < entry_count(threads); i++) {
		struct json_object *thread = json_object_array_get_idx(threads, i);
		auto_buffer key = { 0 };

		buffer_printf(&key, "%s%c", program_of(thread), '\0');
		entry_print_state(&key, thread);
		entry_print_stack_key(&key, thread);

		uint32_t id = interner_add(&keys, key.data, key.size);

		join_group(id > groups.count ? array_extend(&groups, 1) : &groups.items[id - 1],
			   thread);
	}
	interner_clear(&keys);
	return groups;
}

static int compare_groups(const void *first, const void *second)
{
	const struct group *a = first, *b = second;

	if (a->is_idle != b->is_idle)
		return a->is_idle - b->is_idle;
	return compare_numbers(b->longest_ns, a->longest_ns)
		       ?: compare_numbers(b->threads.count, a->threads.count);
}

static void add_headline(struct page *page, const struct group *group)
{
	struct json_object *first = *group->threads.items;
	struct amount shortest = amount_format(group->shortest_ns, "nanoseconds");
	struct amount longest = amount_format(group->longest_ns, "nanoseconds");
	auto_buffer line = { 0 };

	if (group->threads.count == 1)
		entry_print_thread(&line, first);
	else if (group->has_several_processes)
		buffer_printf(&line, "%zu threads of %s", group->threads.count, program_of(first));
	else
		buffer_printf(&line, "%zu threads of %s[%s]", group->threads.count,
			      entry_label(first, "comm"), entry_label(first, "pid"));
	buffer_printf(&line, "  ");
	entry_print_state(&line, first);
	if (group->longest_ns)
		buffer_printf(&line, " for %s", shortest.text);
	if (strcmp(shortest.text, longest.text) != 0)
		buffer_printf(&line, " to %s", longest.text);
	page_add(page, PAGE_BOLD, "%s", line.data);
}

static void add_names(struct page *page, const struct group *group)
{
	auto_buffer line = { 0 };

	for (size_t i = 0; i < MIN(group->threads.count, MAX_NAMED_THREADS); i++)
		buffer_printf(&line, "%s%s[%s]", i ? ", " : "",
			      entry_label(group->threads.items[i], "thread"),
			      entry_label(group->threads.items[i], "tid"));
	if (group->threads.count > MAX_NAMED_THREADS)
		buffer_printf(&line, " and %zu more", group->threads.count - MAX_NAMED_THREADS);
	page_add(page, PAGE_PLAIN, "  %s", line.data);
}

bool waits_print_threads(struct json_object *reply, struct page *page)
{
	struct json_object *threads = entry_get(reply, "threads");

	if (!json_object_is_type(threads, json_type_array))
		return false;

	group_list groups = make_groups(threads);
	size_t count = entry_count(threads), idle_count = 0;
	auto_buffer time = { 0 };

	array_sort(&groups, compare_groups);
	array_foreach(group, &groups) {
		add_headline(page, group);
		if (group->threads.count > 1)
			add_names(page, group);
		entry_add_stack(page, *group->threads.items);
		page_add_blank(page);
		idle_count += group->is_idle ? group->threads.count : 0;
		array_free(&group->threads);
	}
	array_free(&groups);
	entry_print_time(&time, entry_text(reply, "time"));
	page_add(page, PAGE_PLAIN, "%zu thread%s at %s, %zu of them idle.", count,
		 count == 1 ? "" : "s", time.data, idle_count);
	entry_add_comments(page, reply);
	return true;
}
