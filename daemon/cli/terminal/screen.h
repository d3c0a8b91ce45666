/* `dwell top` on a terminal. The only user of ncurses. */
#pragma once

#include "cli/terminal/top.h"

/* Takes over the terminal, which is given back also on a signal. Returns 0, or -ENOTTY if $TERM is
 * unknown or cannot move its cursor. */
int screen_open(void);
void screen_close(void);

/* @alert is a sentence to show at the bottom, or NULL. */
void screen_draw(struct top *top, const char *alert);
/* Presses the keys that have been typed, and never waits. Returns whether to draw again. */
bool screen_read_keys(struct top *top);
