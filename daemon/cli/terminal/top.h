/* What `dwell top` shows, and what its keys do. It knows nothing of a screen. */
#pragma once

#include "base/buffer.h"
#include "cli/terminal/activity.h"
#include "cli/terminal/page.h"

enum top_view {
	TOP_TABLE,
	TOP_STACKS, /* of the chosen row */
	TOP_HELP,
};

/* Keys that print nothing. */
enum {
	TOP_KEY_ENTER = '\n',
	TOP_KEY_ESCAPE = 27,
	TOP_KEY_ERASE = 127,
	TOP_KEY_UP = 0x110000, /* past Unicode */
	TOP_KEY_DOWN,
	TOP_KEY_LEFT,
	TOP_KEY_RIGHT,
	TOP_KEY_PAGE_UP,
	TOP_KEY_PAGE_DOWN,
	TOP_KEY_HOME,
	TOP_KEY_END,
};

/* Starts as all zeroes but for the first group, and then needs top_set_profile(). */
struct top {
	const char *source;
	enum activity_grouping grouping;
	enum activity_column sort_column;

	struct profile *profile;
	struct activity activity;
	struct buffer filter;
	enum top_view view;
	bool shows_idle_stacks, is_typing, is_paused, is_done;

	/* The row that the cursor follows, with strings of its own. Until the cursor moves it has
	 * no name, and the cursor stays at the top. */
	struct activity_row chosen;
	size_t cursor;
	size_t first_row, first_line; /* how far the table and the other views have scrolled */
	size_t body_height;           /* as of the latest top_scroll() */
};

struct top_key {
	const char *name, *help;
	uint32_t codes[3];
	void (*press)(struct top *top, uint32_t code);
};

/* A row without a name comes last. */
extern const struct top_key top_keys[];

/* Takes over @profile, which is of the type wall. */
void top_set_profile(struct top *top, struct profile *profile);
void top_press(struct top *top, uint32_t code);
/* Returns the first of a body's @line_count lines to show, where there is room for @height. */
size_t top_scroll(struct top *top, size_t line_count, size_t height);
void top_clear(struct top *top);

/* The lines that stay, those that scroll, and one for the bottom. */
void top_print_head(const struct top *top, struct page *page);
void top_print_body(const struct top *top, struct page *page);
void top_print_foot(const struct top *top, struct page *page);
