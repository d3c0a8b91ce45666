#include "cli/terminal/page.h"

#include <glib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "server/render/layout.h"

enum {
	GUTTER_COLUMNS = 2
};

void page_add(struct page *page, enum page_style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	auto_free char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	array_push(&page->lines,
		   (struct page_line){ g_strchomp(text_make_printable(text)), style });
}

void page_add_blank(struct page *page)
{
	page_add(page, PAGE_PLAIN, "%s", "");
}

void page_add_frame(struct page *page, const struct page_frame *frame)
{
	const char *module = basename(frame->module);

	if (*frame->file && frame->line)
		page_add(page, PAGE_PLAIN, "    %s  %s:%u", frame->name, basename(frame->file),
			 frame->line);
	else /* A frame without a symbol is named after its module. */
		page_add(page, frame->is_kernel ? PAGE_DIM : PAGE_PLAIN, "    %s  %s", frame->name,
			 strstr(frame->name, "+0x") && g_str_has_prefix(frame->name, module)
				 ? ""
				 : module);
}

static size_t widest(const struct page *page)
{
	size_t columns = 0;

	array_foreach(line, &page->lines)
		columns = MAX(columns, layout_width(line->text));
	return columns;
}

static void add_lines(struct page *page, const struct page *from)
{
	array_foreach(line, &from->lines)
		page_add(page, line->style, "%s", line->text);
}

static struct page_line line_at(const struct page *page, size_t index)
{
	return index < page->lines.count ? page->lines.items[index]
					 : (struct page_line){ "", PAGE_DIM };
}

void page_add_pair(struct page *page, const struct page *left, const struct page *right,
		   size_t columns)
{
	size_t left_columns = widest(left) + GUTTER_COLUMNS;

	if (!right->lines.count || left_columns + widest(right) > columns) {
		add_lines(page, left);
		add_lines(page, right);
		return;
	}
	for (size_t i = 0; i < MAX(left->lines.count, right->lines.count); i++) {
		struct page_line a = line_at(left, i), b = line_at(right, i);
		auto_free char *padded = page_fit(a.text, left_columns);

		page_add(page, a.style == b.style ? a.style : PAGE_PLAIN, "%s%s", padded, b.text);
	}
}

void page_print(const struct page *page, FILE *stream)
{
	static const char *const codes[] = { [PAGE_BOLD] = "1", [PAGE_DIM] = "2" };
	bool has_styles = isatty(fileno(stream)) && !*(getenv("NO_COLOR") ?: "") &&
			  strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;

	array_foreach(line, &page->lines) {
		if (has_styles && codes[line->style])
			fprintf(stream, "\033[%sm%s\033[m\n", codes[line->style], line->text);
		else
			fprintf(stream, "%s\n", line->text);
	}
}

void page_clear(struct page *page)
{
	array_foreach(line, &page->lines)
		free(line->text);
	array_free(&page->lines);
}

char *page_fit(const char *text, size_t columns)
{
	auto_free char *printable = text_make_printable(text);
	const char *end = printable;

	for (; *end && layout_character_width(end) <= columns; end = g_utf8_next_char(end))
		columns -= layout_character_width(end);
	return xasprintf("%.*s%*s", (int)(end - printable), printable, (int)columns, "");
}

size_t page_terminal_columns(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
