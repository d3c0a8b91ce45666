#include "base/alloc.h"
#include "base/interner.h"
#include "profile/labels.h"
#include "render/amount.h"
#include "terminal/wait_entry.h"
#include "terminal/waits.h"

static void add_headline(struct page *page, size_t number, struct json_object *stall)
{
	int64_t duration_ns = entry_number(stall, "duration_ns");
	int64_t runnable_ns = entry_number(stall, "runnable_ns");
	bool is_ongoing = json_object_get_boolean(entry_get(stall, "ongoing"));
	auto_buffer line = { 0 };

	buffer_printf(&line, "#%zu  %s%s  ", number, amount_format(duration_ns, "nanoseconds").text,
		      is_ongoing ? " so far" : "");
	entry_print_state(&line, stall);
	/* A slow wake-up has another cure than a long hold. */
	if (runnable_ns > duration_ns / 10 &&
	    strcmp(entry_label(stall, "state"), LABEL_STATE_BLOCKED) == 0)
		buffer_printf(&line, ", %s of it runnable",
			      amount_format(runnable_ns, "nanoseconds").text);
	buffer_printf(&line, "  %s ", is_ongoing ? "since" : "at");
	entry_print_time(&line, entry_text(stall, "start"));
	buffer_printf(&line, "  ");
	entry_print_thread(&line, stall);
	page_add(page, PAGE_BOLD, "%s", line.data);
}

/* @same_as is the number of an earlier stall with the same stacks, or 0. */
static void add_stacks(struct page *page, struct json_object *stall, size_t same_as, size_t columns)
{
	struct json_object *waker = entry_get(stall, "waker");
	auto_page left = { 0 };
	auto_page right = { 0 };
	auto_buffer woken = { 0 };

	if (waker) {
		buffer_printf(&woken, "woken by ");
		entry_print_thread(&woken, waker);
	}
	if (same_as) {
		page_add(page, PAGE_PLAIN, "  as in #%zu%s%s", same_as, waker ? ", " : "",
			 woken.data ?: "");
		return;
	}
	page_add(&left, PAGE_PLAIN, "  waiting in");
	entry_add_stack(&left, stall);
	if (waker) {
		page_add(&right, PAGE_PLAIN, "  %s", woken.data);
		entry_add_stack(&right, waker);
	}
	page_add_pair(page, &left, &right, columns);
}

static void add_ending(struct page *page, struct json_object *reply, size_t count)
{
	size_t matched = entry_number(reply, "matched");
	auto_buffer line = { 0 };

	if (matched > count)
		buffer_printf(&line, "The longest %zu of %zu stalls", count, matched);
	else if (count)
		buffer_printf(&line, "%zu stall%s", count, count == 1 ? "" : "s");
	else
		buffer_printf(&line, "No stalls");
	buffer_printf(&line, " from ");
	entry_print_time(&line, entry_text(reply, "from"));
	buffer_printf(&line, " to ");
	entry_print_time(&line, entry_text(reply, "to"));
	page_add(page, PAGE_PLAIN, "%s%s.", line.data,
		 matched > count ? "; --limit shows more" : "");
	entry_add_comments(page, reply);
}

bool waits_print_stalls(struct json_object *reply, size_t columns, struct page *page)
{
	struct json_object *stalls = entry_get(reply, "stalls");

	if (!json_object_is_type(stalls, json_type_array))
		return false;

	struct interner keys = INTERNER_EMPTY;
	size_t count = entry_count(stalls);
	auto_free size_t *first_by_key = xcalloc(count + 1, sizeof(*first_by_key));

	for (size_t i = 0; i < count; i++) {
		struct json_object *stall = json_object_array_get_idx(stalls, i);
		auto_buffer key = { 0 };

		entry_print_stack_key(&key, stall);
		buffer_extend(&key, 1);
		entry_print_stack_key(&key, entry_get(stall, "waker"));

		size_t *first = &first_by_key[interner_add(&keys, key.data, key.size)];

		add_headline(page, i + 1, stall);
		add_stacks(page, stall, *first, columns);
		page_add_blank(page);
		*first = *first ?: i + 1;
	}
	interner_clear(&keys);
	add_ending(page, reply, count);
	return true;
}
