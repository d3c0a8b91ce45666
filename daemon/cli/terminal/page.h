/* Lines for a terminal. Whatever goes in comes out printable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/array.h"

enum page_style {
	PAGE_PLAIN,
	PAGE_BOLD,
	PAGE_DIM,
};

struct page_line {
	char *text;
	enum page_style style;
};

/* All zeroes is an empty page. */
struct page {
	ARRAY(struct page_line) lines;
};

#define auto_page __attribute__((cleanup(page_clear))) struct page

void page_add(struct page *page, enum page_style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void page_add_blank(struct page *page);

/* A frame of a stack. Its strings are "" where they are unknown. */
struct page_frame {
	const char *name, *module, *file;
	uint32_t line;
	bool is_kernel;
};

/* Adds an indented line with the frame's name and its file:line, or else its module. */
void page_add_frame(struct page *page, const struct page_frame *frame);
/* Adds two pages side by side if they fit in @columns, and else one below the other. */
void page_add_pair(struct page *page, const struct page *left, const struct page *right,
		   size_t columns);

/* Styles show only on a terminal, and not if $NO_COLOR is set. */
void page_print(const struct page *page, FILE *stream);
void page_clear(struct page *page);

/* Returns a printable copy of @text that is cut or padded to @columns. The caller frees it. */
char *page_fit(const char *text, size_t columns);
/* Returns the width of the terminal that @fd is, or 0. */
size_t page_terminal_columns(int fd);
