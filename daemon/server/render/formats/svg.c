/* A flame graph in one file, with its root at the top. It is a whole picture as it is written;
 * flame.js adds zoom, search and tooltips. Each frame is an svg element, which clips its own name,
 * placed in percent, so that the graph is as wide as its window. */
#include <glib.h>

#include "base/embed.h"
#include "server/analysis/call_tree.h"
#include "server/analysis/signs.h"
#include "server/render/caption.h"
#include "server/render/colour.h"
#include "server/render/escape.h"
#include "server/render/layout.h"
#include "server/render/table.h"

/* A browser stays smooth with this many frames, and a zoom still finds them legible. */
#define MIN_SHARE 0.00005
/* About three letters in a window of 1,200 pixels. */
#define MIN_NAMED_SHARE 0.02

enum {
	MAX_FRAMES = 10000,
	MAX_NAME_WIDTH = 400,
	COMMENT_WIDTH = 160,

	/* Pixels. */
	HEADER_HEIGHT = 64,
	ROW_HEIGHT = 19,
	MARGIN = 12,
	COMMENT_HEIGHT = 17,
	SWATCH_STEP = 26,
	LETTER_WIDTH = 7,
	MIN_HEIGHT = 320,
};

EMBED_TEXT(flame_script, "daemon/server/render/formats/flame.js");
EMBED_TEXT(flame_style, "daemon/server/render/formats/flame.css");

struct box {
	const struct frame *frame;
	uint32_t depth;
	int64_t start; /* the weight_size() to its left */
	struct weight self, total;
};

struct painter {
	const struct rendering *rendering;
	struct buffer *out;
	struct weight whole;
	bool has_colour[COUNT_OF(colours_by_kind)][2]; /* running, waiting */
	bool is_pruned;
};

static double share_of(const struct painter *painter, int64_t size)
{
	return (double)size / (double)(weight_size(painter->whole) ?: 1);
}

static void print_line(struct buffer *out, const char *prefix, const char *text)
{
	auto_free char *shortened = layout_shorten(text, MAX_NAME_WIDTH);

	if (!*text)
		return;
	buffer_printf(out, "%s", prefix);
	escape_append(out, SYNTAX_XML, shortened);
}

static void print_tooltip(const struct painter *painter, const struct box *box)
{
	struct buffer *out = painter->out;
	auto_free char *total = caption_weight(painter->rendering, box->total, painter->whole);
	auto_free char *self = caption_weight(painter->rendering, box->self, painter->whole);

	print_line(out, "<title>", box->frame->name);
	print_line(out, "\nTotal ", total);
	if (weight_size(box->self))
		print_line(out, "\nSelf ", self);
	if (box->self.calls && profile_type_is_time(painter->rendering->type))
		buffer_printf(out, "\nCalls %" PRId64, box->self.calls);
	if (box->total.waiting && painter->whole.waiting != painter->whole.value &&
	    !painter->rendering->base) {
		auto_free char *waiting = caption_weight(
			painter->rendering, (struct weight){ .value = box->total.waiting },
			painter->whole);

		print_line(out, "\nWaiting ", waiting);
	}
	print_line(out, "\n", box->frame->module);
	print_line(out, "\n", box->frame->file);
	buffer_printf(out, "</title>");
}

static uint32_t choose_colour(struct painter *painter, const struct box *box)
{
	if (painter->rendering->base)
		return colour_of_change(&painter->rendering->noise, box->total);
	if (!colour_is_by_kind(box->frame))
		return COLOUR_PLAIN;
	painter->has_colour[box->frame->kind][0] |= box->total.waiting != box->total.value;
	painter->has_colour[box->frame->kind][1] |= box->total.waiting != 0;
	/* A tint by name sets neighbours apart. */
	return colour_mix(colour_of_frame(box->frame, box->total), COLOUR_WHITE,
			  0.04 * (g_str_hash(box->frame->name) % 9));
}

static void print_box(struct painter *painter, const struct box *box)
{
	struct buffer *out = painter->out;
	double share = share_of(painter, weight_size(box->total));

	buffer_printf(out,
		      "<svg%s x=\"%.6f%%\" y=\"%u\" width=\"%.6f%%\" height=\"%d\" "
		      "data-value=\"%" PRId64 "\"",
		      share < MIN_NAMED_SHARE ? " class=\"narrow\"" : "",
		      100 * share_of(painter, box->start), box->depth * ROW_HEIGHT, 100 * share,
		      ROW_HEIGHT - 1, box->total.value);
	if (painter->rendering->base)
		buffer_printf(out, " data-base=\"%" PRId64 "\"", box->total.base);
	buffer_printf(out, ">");
	print_tooltip(painter, box);
	buffer_printf(out, "<rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>",
		      choose_colour(painter, box));
	buffer_printf(out, "<text x=\"4\" y=\"13\">");
	escape_append(out, SYNTAX_XML, box->frame->name);
	buffer_printf(out, "</text></svg>\n");
}

/* Callees that were left out come first, in one box, so that they do not pass for self weight. */
static int64_t print_omitted(struct painter *painter, const struct call_node *node, int64_t start)
{
	int64_t size = weight_size(node->omitted);

	painter->is_pruned |= node->omitted_count != 0;
	if (!node->omitted_count || share_of(painter, size) < MIN_SHARE)
		return 0;

	auto_free char *name = table_name_others(node->omitted_count);
	struct frame frame = { .name = name, .module = "", .file = "" };

	print_box(painter, &(struct box){ &frame, node->depth + 1, start, .total = node->omitted });
	return size;
}

/* Returns the height. */
static uint32_t print_boxes(struct painter *painter, const struct frames *frames)
{
	struct call_tree_options options = { MIN_SHARE, MAX_FRAMES, .sorts_by_name = true };
	size_t count;
	auto_free struct call_node *nodes = call_tree_list(frames, &options, &count);
	auto_free int64_t *next_starts = xcalloc(count, sizeof(*next_starts)); /* for callees */
	uint32_t rows = 0;

	for (size_t i = 0; i < count && !rendering_overflows(painter->rendering, painter->out);
	     i++) {
		const struct call_node *node = &nodes[i];
		int64_t start = next_starts[node->parent];

		/* Calls without times have no width. */
		if (i && !weight_size(node->total))
			continue;
		print_box(painter, &(struct box){ frames_get(frames, node->frame), node->depth,
						  start, node->self, node->total });
		next_starts[node->parent] += weight_size(node->total);
		next_starts[i] = start + print_omitted(painter, node, start);
		rows = MAX(rows, node->depth + 1 + (node->omitted_count != 0));
	}
	return rows * ROW_HEIGHT;
}

static void print_swatch(struct buffer *out, int *x, uint32_t colour, const char *text)
{
	buffer_printf(out,
		      "<rect x=\"%d\" y=\"41\" width=\"11\" height=\"11\" rx=\"2\" fill=\"#%06x\"/>"
		      "<text x=\"%d\" y=\"51\">%s</text>\n",
		      *x, colour, *x + 15, text);
	*x += SWATCH_STEP + LETTER_WIDTH * (int)strlen(text);
}

static void print_header(const struct painter *painter, const char *title, struct buffer *out)
{
	int x = MARGIN;

	buffer_printf(out,
		      "<g id=\"header\"><rect id=\"backdrop\" width=\"100%%\" height=\"%d\"/>\n",
		      HEADER_HEIGHT - 2);
	buffer_printf(out, "<text id=\"heading\" x=\"%d\" y=\"27\">%s</text>\n", MARGIN, title);
	if (painter->rendering->base) {
		print_swatch(out, &x, COLOUR_MORE, "more");
		print_swatch(out, &x, COLOUR_LESS, "less");
		print_swatch(
			out, &x, COLOUR_UNCHANGED,
			"the same, or within sampling noise. A frame's width is its weight in both profiles together.");
	}
	for (int is_waiting = 0; is_waiting < 2; is_waiting++)
		for (size_t kind = 0; kind < COUNT_OF(colours_by_kind); kind++) {
			const struct colour_pair *pair = &colours_by_kind[kind];
			auto_free char *text = xasprintf("%s%s", frame_kind_names[kind],
							 is_waiting ? ", waiting" : "");

			if (painter->has_colour[kind][is_waiting])
				print_swatch(out, &x, is_waiting ? pair->waiting : pair->running,
					     text);
		}
	buffer_printf(out, "</g>\n");
}

/* Returns where they end. */
static uint32_t print_comments(const struct painter *painter, uint32_t y, struct buffer *out)
{
	auto_free char *comments = caption_comments(painter->rendering, COMMENT_WIDTH);

	buffer_printf(out, "<g id=\"comments\">\n");
	for (char *rest = comments; *rest;) {
		buffer_printf(out, "<text x=\"%d\" y=\"%u\">", MARGIN, y += COMMENT_HEIGHT);
		escape_append(out, SYNTAX_XML, strsep(&rest, "\n"));
		buffer_printf(out, "</text>\n");
	}
	buffer_printf(out, "</g>\n");
	return y;
}

static void print_graph(const struct rendering *rendering, struct buffer *out)
{
	struct frames_options options = { rendering->base,
					  .starts_with_process =
						  frames_know_processes(rendering->profile),
					  .calls_type = rendering_calls_type(rendering) };
	scoped(frames) *frames = frames_new(rendering->profile, &options);
	auto_buffer body = { 0 };
	auto_buffer title = { 0 };
	auto_free char *plain_title = caption_title(rendering);
	struct painter painter = { rendering, &body, .whole = frames_total(frames) };

	escape_append(&title, SYNTAX_XML, plain_title);
	buffer_printf(&body, "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n",
		      HEADER_HEIGHT);

	uint32_t height = HEADER_HEIGHT + print_boxes(&painter, frames);

	buffer_printf(&body, "</svg>\n");
	height = print_comments(&painter, height + MARGIN, &body) + MARGIN;
	print_header(&painter, title.data, &body);

	buffer_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\"%s>\n"
		      "<title>%s</title>\n<style><![CDATA[\n%s]]></style>\n"
		      "<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		      MAX(height, MIN_HEIGHT), painter.is_pruned ? " data-pruned=\"true\"" : "",
		      title.data, flame_style);
	buffer_append(out, body.data, body.size);
	buffer_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

int render_svg(const struct rendering *rendering, struct buffer *out)
{
	/* A saved difference has negative weights, and no box has a negative width. */
	bool is_saved_difference = !rendering->base && signs_has_negative(rendering->profile);
	scoped(profile) *gains = is_saved_difference ? signs_keep(rendering->profile, 1) : NULL;
	scoped(profile) *losses = is_saved_difference ? signs_keep(rendering->profile, -1) : NULL;

	print_graph(gains ? &(struct rendering){ gains, rendering->type, .base = losses,
						 .max_bytes = rendering->max_bytes }
			  : rendering,
		    out);
	return 0;
}
