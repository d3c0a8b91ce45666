/* The lines of `dwell top`. */
#include <glib.h>

#include "base/clock.h"
#include "cli/terminal/top.h"

enum {
	NAME_COLUMNS = 16, /* the kernel cuts names at 15 bytes */
	MAX_STACKS = 100,
};

struct percent {
	char text[24];
};

/* 100% is one thread all the time. */
static struct percent percent(const struct top *top, int64_t weight)
{
	double share =
		100 * (double)weight / (double)MAX(profile_get_range(top->profile)->duration_ns, 1);
	struct percent result = { "-" };

	if (weight && share < 0.05)
		return (struct percent){ "<0.1%" };
	if (weight)
		snprintf(result.text, sizeof(result.text), "%.*f%%", share < 1000, share);
	return result;
}

static void add_title(const struct top *top, struct page *page)
{
	const struct profile_range *range = profile_get_range(top->profile);
	time_t end = (time_t)((range->start_unix_ns + range->duration_ns) / NS_PER_S);
	struct tm parts = { 0 };
	auto_buffer line = { 0 };

	localtime_r(&end, &parts);
	buffer_printf(&line, "dwell top  %s", top->source);
	if (range->duration_ns)
		buffer_printf(&line, "  %.1f s up to %02d:%02d:%02d",
			      (double)range->duration_ns / NS_PER_S, parts.tm_hour, parts.tm_min,
			      parts.tm_sec);
	if (top->is_paused)
		buffer_printf(&line, "  PAUSED");
	if (top->filter.size)
		buffer_printf(&line, "  filter: %s", top->filter.data);
	page_add(page, PAGE_PLAIN, "%s", line.data);
}

static void add_column_names(const struct top *top, struct page *page)
{
	static const char *const names[ACTIVITY_GROUPINGS] = { "    PID PROCESS",
							       "    TID THREAD          PROCESS",
							       "FUNCTION" };
	auto_buffer line = { 0 };

	for (unsigned column = 0; column < ACTIVITY_COLUMNS; column++) {
		auto_free char *name = g_ascii_strup(activity_column_names[column], -1);

		buffer_printf(&line, "%8s%c", name, column == top->sort_column ? '*' : ' ');
	}
	page_add(page, PAGE_BOLD, "%s %-8s%s", line.data, "REASON", names[top->grouping]);
}

/* The chosen row as it is now, which is empty once its process has gone. */
static struct activity_row find_chosen(const struct top *top)
{
	array_foreach(row, &top->activity.rows)
		if (activity_is_same(row, &top->chosen))
			return *row;
	return (struct activity_row){ top->chosen.id, top->chosen.name,
				      .place = top->chosen.place };
}

static void add_row(const struct top *top, const struct activity_row *row, enum page_style style,
		    struct page *page)
{
	auto_free char *padded = page_fit(*row->name ? row->name : "[unknown]", NAME_COLUMNS);
	auto_buffer line = { 0 };

	for (int column = 0; column < ACTIVITY_COLUMNS; column++)
		buffer_printf(&line, "%8s ", percent(top, row->weights.ns[column]).text);
	buffer_printf(&line, " %-8s", activity_reason(&row->weights) ?: "");
	if (top->grouping == ACTIVITY_BY_FUNCTION)
		page_add(page, style, "%s%s  %s", line.data, row->name, row->place);
	else
		page_add(page, style, "%s%7.0u %s%s", line.data, row->id, padded, row->place);
}

void top_print_head(const struct top *top, struct page *page)
{
	auto_free char *all = xasprintf("(all %zu)", top->activity.rows.count);
	struct activity_row row = { 0, all, "", top->activity.total };

	add_title(top, page);
	if (top->view == TOP_HELP)
		return;
	if (top->view == TOP_STACKS)
		row = find_chosen(top);
	add_column_names(top, page);
	add_row(top, &row, top->view == TOP_STACKS ? PAGE_PLAIN : PAGE_DIM, page);
}

static void add_frames(const struct profile *profile, uint32_t id, struct page *page)
{
	size_t depth = 0, count;
	const uint32_t *stack = id ? profile_get_stack(profile, id, &depth) : NULL;

	for (size_t i = 0; i < depth; i++) {
		const struct profile_location *location = profile_get_location(profile, stack[i]);
		const struct profile_line *lines = profile_get_lines(profile, stack[i], &count);
		uint32_t path =
			location->module ? profile_get_module(profile, location->module)->path : 0;

		for (const struct profile_line *line = lines; line < lines + count; line++) {
			const struct profile_function *function =
				profile_get_function(profile, line->function);
			struct page_frame frame = { profile_get_string(profile, function->name),
						    profile_get_string(profile, path),
						    profile_get_string(profile, function->file),
						    line->line, location->kind == FRAME_KERNEL };

			page_add_frame(page, &frame);
		}
	}
}

static void add_stacks(const struct top *top, struct page *page)
{
	bool shows_idle = top->shows_idle_stacks || top->sort_column == ACTIVITY_IDLE;
	size_t count, shown = 0;
	auto_free struct activity_stack *stacks =
		activity_list_stacks(&top->activity, &top->chosen, top->sort_column, &count);

	for (size_t i = 0; i < count; i++) {
		const struct activity_stack *stack = &stacks[i];

		if ((stack->column == ACTIVITY_IDLE && !shows_idle) || shown++ >= MAX_STACKS)
			continue;
		page_add_blank(page);
		page_add(page, PAGE_BOLD, *stack->reason ? "%s %s (%s)" : "%s %s%s",
			 percent(top, stack->weight).text, activity_column_names[stack->column],
			 stack->reason);
		add_frames(top->profile, stack->stack, page);
	}
	page_add_blank(page);
	if (shown > MAX_STACKS)
		page_add(page, PAGE_DIM, "%zu more stacks are left out.", shown - MAX_STACKS);
	if (shown < count)
		page_add(page, PAGE_DIM, "Idle waits are hidden; i shows them.");
	if (!count)
		page_add(page, PAGE_DIM, "It has no time in this range.");
}

static void add_comments(const struct top *top, struct page *page)
{
	size_t count;
	const uint32_t *comments = profile_get_comments(top->profile, &count);

	for (size_t i = 0; i < count; i++)
		page_add(page, PAGE_DIM, "%s", profile_get_string(top->profile, comments[i]));
}

static void add_help(const struct top *top, struct page *page)
{
	page_add_blank(page);
	for (const struct top_key *key = top_keys; key->name; key++)
		page_add(page, PAGE_PLAIN, "  %-14s%s", key->name, key->help);
	page_add_blank(page);
	page_add(
		page, PAGE_PLAIN,
		"100%% is one thread all the time. RUNNABLE is waiting for a CPU. IDLE is a known");
	page_add(page, PAGE_PLAIN,
		 "wait for work. BLOCKED is every other wait, and REASON is its main cause.");
	page_add_blank(page);
	add_comments(top, page);
}

void top_print_body(const struct top *top, struct page *page)
{
	if (top->view == TOP_HELP)
		add_help(top, page);
	else if (top->view == TOP_STACKS)
		add_stacks(top, page);
	else if (top->activity.rows.count)
		array_foreach(row, &top->activity.rows)
			add_row(top, row, PAGE_PLAIN, page);
	else if (top->filter.size)
		page_add(page, PAGE_DIM, "Nothing matches the filter; Esc clears it.");
	else
		add_comments(top, page);
}

void top_print_foot(const struct top *top, struct page *page)
{
	static const char *const hints[] = {
		[TOP_TABLE] =
			"p/t/f rows  s sort  / filter  Enter stacks  Space pause  ? help  q quit",
		[TOP_STACKS] = "Esc back  s sort  i idle waits  Space pause  ? help  q quit",
		[TOP_HELP] = "Esc back  q quit",
	};

	if (top->is_typing)
		page_add(page, PAGE_BOLD, "Filter: %s_", top->filter.data ?: "");
	else
		page_add(page, PAGE_DIM, "%s", hints[top->view]);
}
