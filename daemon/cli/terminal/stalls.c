#include <sys/param.h>

#include "cli/terminal/wait_entry.h"
#include "cli/terminal/waits.h"
#include "profile/labels.h"
#include "server/render/amount.h"

enum {
	MAX_LISTED_ALIKE = 3
};

static void print_stall(struct buffer *line, struct json_object *stall)
{
	int64_t duration_ns = entry_number(stall, "duration_ns");
	int64_t runnable_ns = entry_number(stall, "runnable_ns");
	bool is_ongoing = json_object_get_boolean(entry_get(stall, "ongoing"));

	buffer_printf(line, "%s%s  ", amount_format(duration_ns, "nanoseconds").text,
		      is_ongoing ? " so far" : "");
	entry_print_state(line, stall);
	/* A slow wake-up has another cure than a long hold. */
	if (runnable_ns > duration_ns / 10 &&
	    strcmp(entry_label(stall, "state"), LABEL_STATE_BLOCKED) == 0)
		buffer_printf(line, ", %s of it runnable",
			      amount_format(runnable_ns, "nanoseconds").text);
	buffer_printf(line, "  %s ", is_ongoing ? "since" : "at");
	entry_print_time(line, entry_text(stall, "start"));
	buffer_printf(line, "  ");
	entry_print_thread(line, stall);
}

static void print_waker(struct buffer *line, struct json_object *waker)
{
	buffer_printf(line, "woken by ");
	entry_print_thread(line, waker);
}

static void add_longest(struct page *page, struct json_object *stall, size_t columns)
{
	struct json_object *waker = entry_get(stall, "waker");
	auto_page left = { 0 };
	auto_page right = { 0 };
	auto_buffer headline = { 0 };
	auto_buffer woken = { 0 };

	print_stall(&headline, stall);
	page_add(page, PAGE_BOLD, "%s", headline.data);
	page_add(&left, PAGE_PLAIN, "  waiting in");
	entry_add_stack(&left, stall);
	if (waker) {
		print_waker(&woken, waker);
		page_add(&right, PAGE_PLAIN, "  %s", woken.data);
		entry_add_stack(&right, waker);
	}
	page_add_pair(page, &left, &right, columns);
}

static void add_others(struct page *page, const struct entry_group *group)
{
	size_t count = group->entries.count - 1;

	if (count)
		page_add(page, PAGE_PLAIN, "  %zu more like it, down to %s:", count,
			 amount_format(group->shortest_ns, "nanoseconds").text);
	for (size_t i = 1; i <= MIN(count, MAX_LISTED_ALIKE); i++) {
		struct json_object *waker = entry_get(group->entries.items[i], "waker");
		auto_buffer line = { 0 };

		print_stall(&line, group->entries.items[i]);
		if (waker) {
			buffer_printf(&line, ", ");
			print_waker(&line, waker);
		}
		page_add(page, PAGE_PLAIN, "    %s", line.data);
	}
	if (count > MAX_LISTED_ALIKE)
		page_add(page, PAGE_PLAIN, "    ...");
}

static void add_ending(struct page *page, struct json_object *reply, size_t count)
{
	auto_buffer span = { 0 };

	entry_print_time(&span, entry_text(reply, "from"));
	buffer_printf(&span, " to ");
	entry_print_time(&span, entry_text(reply, "to"));
	page_add(page, PAGE_PLAIN, "%zu stall%s from %s.", count, count == 1 ? "" : "s", span.data);
	entry_add_comments(page, reply);
}

static void print_key(struct buffer *key, struct json_object *stall)
{
	entry_print_key(key, stall);
	buffer_printf(key, "%s", entry_text(stall, "ongoing"));
	entry_print_key(key, entry_get(stall, "waker"));
}

bool waits_print_stalls(struct json_object *reply, size_t max_entries, size_t columns,
			struct page *page)
{
	struct json_object *stalls = entry_get(reply, "stalls");

	if (!json_object_is_type(stalls, json_type_array))
		return false;

	auto_entry_groups groups = entry_groups_make(stalls, print_key);

	for (size_t i = 0; i < MIN(groups.list.count, max_entries); i++) {
		add_longest(page, *groups.list.items[i].entries.items, columns);
		add_others(page, &groups.list.items[i]);
		page_add_blank(page);
	}
	add_ending(page, reply, entry_count(stalls));
	if (groups.list.count > max_entries)
		page_add(page, PAGE_PLAIN,
			 "Those of %s or less may be left out; --entries %zu shows them all.",
			 amount_format(groups.list.items[max_entries].longest_ns, "nanoseconds")
				 .text,
			 groups.list.count);
	return true;
}
