#include "cli/terminal/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <glib.h>
#include <locale.h>
#include <poll.h>
#include <term.h>
#include <unistd.h>

/* term.h makes a macro of the name of each capability. */
#undef lines

enum {
	ESCAPE_DELAY_MS = 50
};

int screen_open(void)
{
	setlocale(LC_CTYPE, "");
	if (setupterm(NULL, STDOUT_FILENO, &(int){ 0 }) != OK)
		return -ENOTTY;

	bool can_move_cursor = tigetstr("cup");

	del_curterm(cur_term);
	if (!can_move_cursor || !newterm(NULL, stdout, stdin))
		return -ENOTTY;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	return 0;
}

void screen_close(void)
{
	endwin();
}

static void draw_line(int row, const struct page_line *line, attr_t extra)
{
	static const attr_t attributes[] = { [PAGE_BOLD] = A_BOLD, [PAGE_DIM] = A_DIM };
	/* To a terminal of another encoding, some bytes of UTF-8 are controls. */
	auto_free char *shown =
		g_get_charset(NULL) ? xstrdup(line->text) : g_str_to_ascii(line->text, "C");
	auto_free char *text = page_fit(shown, COLS);

	attrset(attributes[line->style] | extra);
	mvaddstr(row, 0, text);
}

void screen_draw(struct top *top, const char *alert)
{
	auto_page head = { 0 };
	auto_page body = { 0 };
	auto_page foot = { 0 };
	int row = 0;

	top_print_head(top, &head);
	top_print_body(top, &body);
	if (alert)
		page_add(&foot, PAGE_BOLD, "%s", alert);
	top_print_foot(top, &foot);

	int foot_row = MAX(LINES - (int)foot.lines.count, 0);

	erase();
	array_foreach(line, &head.lines)
		draw_line(row++, line, A_NORMAL);
	for (size_t i = top_scroll(top, body.lines.count, MAX(foot_row - row, 0));
	     i < body.lines.count && row < foot_row; i++) {
		bool is_cursor =
			top->view == TOP_TABLE && i == top->cursor && top->activity.rows.count;

		draw_line(row++, &body.lines.items[i], is_cursor ? A_REVERSE : A_NORMAL);
	}
	array_foreach(line, &foot.lines)
		draw_line(foot_row++, line, A_NORMAL);
	refresh();
}

static uint32_t translate(wint_t key)
{
	static const uint32_t pairs[][2] = {
		{ KEY_UP, TOP_KEY_UP },         { KEY_DOWN, TOP_KEY_DOWN },
		{ KEY_LEFT, TOP_KEY_LEFT },     { KEY_RIGHT, TOP_KEY_RIGHT },
		{ KEY_PPAGE, TOP_KEY_PAGE_UP }, { KEY_NPAGE, TOP_KEY_PAGE_DOWN },
		{ KEY_HOME, TOP_KEY_HOME },     { KEY_END, TOP_KEY_END },
		{ KEY_ENTER, TOP_KEY_ENTER },   { KEY_BACKSPACE, TOP_KEY_ERASE },
	};

	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (pairs[i][0] == key)
			return pairs[i][1];
	return 0;
}

bool screen_read_keys(struct top *top)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	bool has_changed = false;
	wint_t key;

	/* A new size arrives as a key, too. */
	for (int kind; !top->is_done && (kind = get_wch(&key)) != ERR; has_changed = true) {
		if (kind == KEY_CODE_YES && key != KEY_RESIZE)
			top_press(top, translate(key));
		else if (kind == OK)
			top_press(top, key == '\b' ? TOP_KEY_ERASE : key);
	}
	/* Under nohup, a closed terminal sends no signal. */
	top->is_done |= poll(&input, 1, 0) > 0 && input.revents & (POLLHUP | POLLERR | POLLNVAL);
	return has_changed;
}
