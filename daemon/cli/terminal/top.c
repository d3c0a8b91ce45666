#include "cli/terminal/top.h"

#include <glib.h>

enum {
	MAX_FILTER_BYTES = 200
};

static void forget_choice(struct top *top)
{
	free((char *)top->chosen.name);
	free((char *)top->chosen.place);
	top->chosen = (struct activity_row){ 0 };
}

static void choose_row(struct top *top)
{
	forget_choice(top);
	if (top->cursor >= top->activity.rows.count)
		return;
	top->chosen = top->activity.rows.items[top->cursor];
	top->chosen.name = xstrdup(top->chosen.name);
	top->chosen.place = xstrdup(top->chosen.place);
}

static void list_rows(struct top *top)
{
	activity_clear(&top->activity);
	top->activity = activity_list(top->profile, top->grouping, top->filter.data ?: "");
	activity_sort(&top->activity, top->sort_column);
	top->cursor = MIN(top->cursor, MAX(top->activity.rows.count, 1) - 1);
	for (size_t i = 0; top->chosen.name && i < top->activity.rows.count; i++)
		if (activity_is_same(&top->activity.rows.items[i], &top->chosen))
			top->cursor = i;
}

static void start_over(struct top *top)
{
	forget_choice(top);
	top->view = TOP_TABLE;
	top->cursor = 0;
	list_rows(top);
}

static size_t moved(size_t at, uint32_t code, size_t page)
{
	if (code == TOP_KEY_HOME || code == 'g')
		return 0;
	if (code == TOP_KEY_END || code == 'G')
		return SIZE_MAX / 2;
	if (code == TOP_KEY_PAGE_UP || code == TOP_KEY_PAGE_DOWN)
		return code == TOP_KEY_PAGE_UP ? at - MIN(at, page) : at + page;
	return code == TOP_KEY_UP || code == 'k' ? at - (at > 0) : at + 1;
}

static void move(struct top *top, uint32_t code)
{
	if (top->view != TOP_TABLE) {
		top->first_line = moved(top->first_line, code, top->body_height);
		return;
	}
	top->cursor = moved(top->cursor, code, top->body_height);
	top->cursor = MIN(top->cursor, MAX(top->activity.rows.count, 1) - 1);
	choose_row(top);
}

static void open_row(struct top *top, uint32_t code)
{
	(void)code;
	if (top->view != TOP_TABLE)
		return;
	choose_row(top);
	top->view = top->chosen.name ? TOP_STACKS : TOP_TABLE;
	top->first_line = 0;
}

static void go_back(struct top *top, uint32_t code)
{
	if (top->view == TOP_TABLE && code == TOP_KEY_ESCAPE) {
		buffer_clear(&top->filter);
		start_over(top);
	}
	top->view = TOP_TABLE;
}

static void regroup(struct top *top, uint32_t code)
{
	top->grouping = (top->grouping + 1) % ACTIVITY_GROUPINGS;
	for (int grouping = 0; grouping < ACTIVITY_GROUPINGS; grouping++)
		if ((uint32_t)*activity_grouping_names[grouping] == code)
			top->grouping = grouping;
	start_over(top);
}

static void sort(struct top *top, uint32_t code)
{
	top->sort_column =
		(top->sort_column + (code == '<' ? ACTIVITY_COLUMNS - 1 : 1)) % ACTIVITY_COLUMNS;
	top->first_line = 0;
	if (top->view == TOP_TABLE)
		start_over(top);
	else
		list_rows(top);
}

static void toggle(struct top *top, uint32_t code)
{
	top->shows_idle_stacks ^= code == 'i';
	top->is_paused ^= code == ' ';
	top->is_done ^= code == 'q';
}

static void start_typing(struct top *top, uint32_t code)
{
	(void)code;
	top->view = TOP_TABLE;
	top->is_typing = true;
}

static void show_help(struct top *top, uint32_t code)
{
	(void)code;
	top->view = top->view == TOP_HELP ? TOP_TABLE : TOP_HELP;
	top->first_line = 0;
}

const struct top_key top_keys[] = {
	{ "p, t, f", "Rows by process, thread or function", { 'p', 't', 'f' }, regroup },
	{ "Tab", "The next of those", { '\t' }, regroup },
	{ "s, >, <", "Sort by the next or the previous column", { 's', '>', '<' }, sort },
	{ "/", "Filter by a name or an ID; Enter keeps it", { '/' }, start_typing },
	{ "Enter, Right", "Show the stacks of a row", { TOP_KEY_ENTER, TOP_KEY_RIGHT }, open_row },
	{ "Esc, Left",
	  "Go back; in the table, Esc clears the filter",
	  { TOP_KEY_ESCAPE, TOP_KEY_LEFT },
	  go_back },
	{ "Up, k", "Move up", { TOP_KEY_UP, 'k' }, move },
	{ "Down, j", "Move down", { TOP_KEY_DOWN, 'j' }, move },
	{ "PgUp, PgDn", "Move by a page", { TOP_KEY_PAGE_UP, TOP_KEY_PAGE_DOWN }, move },
	{ "Home, g", "Move to the start", { TOP_KEY_HOME, 'g' }, move },
	{ "End, G", "Move to the end", { TOP_KEY_END, 'G' }, move },
	{ "i", "Show or hide the stacks of idle waits", { 'i' }, toggle },
	{ "Space", "Pause or resume the updates", { ' ' }, toggle },
	{ "?, h", "Show or hide the help", { '?', 'h' }, show_help },
	{ "q", "Quit", { 'q' }, toggle },
	{ 0 },
};

static void type(struct top *top, uint32_t code)
{
	struct buffer *filter = &top->filter;
	char bytes[6];

	if (code == TOP_KEY_ESCAPE) {
		buffer_clear(filter);
	} else if (code == TOP_KEY_ERASE && filter->size) {
		filter->size = g_utf8_prev_char(filter->data + filter->size) - filter->data;
		filter->data[filter->size] = '\0';
	} else if (g_unichar_isprint(code) && filter->size < MAX_FILTER_BYTES) {
		buffer_append(filter, bytes, g_unichar_to_utf8(code, bytes));
	}
	top->is_typing = code != TOP_KEY_ESCAPE && code != TOP_KEY_ENTER;
	start_over(top);
}

void top_press(struct top *top, uint32_t code)
{
	if (top->is_typing) {
		type(top, code);
		return;
	}
	for (const struct top_key *key = top_keys; key->name; key++)
		for (size_t i = 0; i < COUNT_OF(key->codes); i++)
			if (code && key->codes[i] == code)
				key->press(top, code);
}

void top_set_profile(struct top *top, struct profile *profile)
{
	profile_free(top->profile);
	top->profile = profile;
	list_rows(top);
}

size_t top_scroll(struct top *top, size_t line_count, size_t height)
{
	size_t *first = top->view == TOP_TABLE ? &top->first_row : &top->first_line;

	top->body_height = height = MAX(height, 1);
	*first = MIN(*first, line_count - MIN(line_count, height));
	if (top->view == TOP_TABLE)
		*first = CLAMP(*first, top->cursor - MIN(top->cursor, height - 1), top->cursor);
	return *first;
}

void top_clear(struct top *top)
{
	forget_choice(top);
	activity_clear(&top->activity);
	buffer_clear(&top->filter);
	profile_free(take_ptr(top->profile));
}
