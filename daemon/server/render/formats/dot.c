/* A call graph for Graphviz. A box grows with a function's self weight, and deepens in colour with
 * its total; an arrow thickens with the weight of its calls. */
#include <math.h>

#include "server/analysis/calls.h"
#include "server/analysis/totals.h"
#include "server/render/amount.h"
#include "server/render/caption.h"
#include "server/render/colour.h"
#include "server/render/escape.h"
#include "server/render/layout.h"

enum {
	MAX_NAME_WIDTH = 60,
	MAX_TOOLTIP_WIDTH = 1000,
	COMMENT_WIDTH = 110,
	MIN_FONT_SIZE = 11,
	MAX_FONT_SIZE = 24,
	MAX_PEN_WIDTH = 6,
};

#define FONT "Helvetica,Arial,sans-serif"

struct writer {
	const struct rendering *rendering;
	const struct frames *frames;
	struct buffer *out;
};

static double share_of(const struct writer *writer, struct weight weight)
{
	return (double)weight_size(weight) /
	       (double)(weight_size(frames_total(writer->frames)) ?: 1);
}

/* Graphviz refuses a string of more than 16 KB. */
static void print_shortened(struct buffer *out, const char *text, size_t width)
{
	auto_free char *shortened = layout_shorten(text, width);

	escape_append(out, SYNTAX_DOT, shortened);
}

static void print_weight(const struct writer *writer, const char *word, struct weight weight)
{
	auto_free char *text =
		caption_weight(writer->rendering, weight, frames_total(writer->frames));

	buffer_printf(writer->out, "\\n%s %s", word, text);
}

static void print_calls(const struct writer *writer, const char *indent, struct weight weight)
{
	if (!weight.calls && !weight.base_calls)
		return;
	buffer_printf(writer->out, "\\n%s", indent);
	if (writer->rendering->base)
		buffer_printf(writer->out, "%" PRId64 " → ", weight.base_calls);
	buffer_printf(writer->out, "%" PRId64 " call%s", weight.calls,
		      weight.calls == 1 ? "" : "s");
}

static void print_node(const struct writer *writer, const struct total *total)
{
	struct buffer *out = writer->out;
	const struct frame *frame = frames_get(writer->frames, total->frame);
	double growth = sqrt(fmin(share_of(writer, total->self), 1));
	uint32_t colour = writer->rendering->base
				  ? colour_of_change(&writer->rendering->noise, total->total)
				  : colour_mix(COLOUR_WHITE, colour_of_frame(frame, total->total),
					       0.15 + 0.85 * sqrt(share_of(writer, total->total)));

	buffer_printf(out, "\tn%u [label=\"", total->frame);
	print_shortened(out, frame->name, MAX_NAME_WIDTH);
	if (*frame->module) {
		buffer_printf(out, "\\n");
		print_shortened(out, layout_file_name(frame->module), MAX_NAME_WIDTH);
	}
	print_calls(writer, "", total->self);
	if (weight_size(total->total))
		print_weight(writer, "total", total->total);
	if (weight_size(total->self))
		print_weight(writer, "self", total->self);
	buffer_printf(out, "\", tooltip=\"");
	print_shortened(out, frame->name, MAX_TOOLTIP_WIDTH);
	buffer_printf(out, "\", fontsize=%.0f, fillcolor=\"#%06x\"];\n",
		      MIN_FONT_SIZE + (MAX_FONT_SIZE - MIN_FONT_SIZE) * growth, colour);
}

static void print_edge(const struct writer *writer, const struct call *call)
{
	const char *unit = writer->rendering->type->unit;
	double share = fmin(share_of(writer, call->weight), 1);
	struct amount amount = writer->rendering->base
				       ? caption_change(writer->rendering, call->weight, unit)
				       : amount_format(call->weight.value, unit);

	buffer_printf(writer->out, "\tn%u -> n%u [label=\"  %s", call->caller, call->callee,
		      weight_size(call->weight) ? amount.text : "");
	print_calls(writer, "  ", call->direct);
	buffer_printf(writer->out, "\", penwidth=%.1f, weight=%.0f, color=\"#%06x\"%s];\n",
		      1 + (MAX_PEN_WIDTH - 1) * share, 1 + 99 * share,
		      colour_mix(0xa9afb9, 0x3b414b, sqrt(share)),
		      call->is_indirect ? ", style=dashed" : "");
}

static void print_caption(const struct writer *writer, size_t shown, size_t count)
{
	const struct rendering *rendering = writer->rendering;
	auto_free char *title = caption_title(rendering);
	auto_free char *comments = caption_comments(rendering, COMMENT_WIDTH);
	auto_free char *text = xasprintf(
		"%s\nShows %zu of %zu functions, from %g%% of the total, and calls from %g%%. A dashed "
		"call passes through others.\n%s%s",
		title, shown, count, 100 * rendering->node_threshold,
		100 * rendering->edge_threshold,
		noise_is_possible(&rendering->noise) ? NOISE_LEGEND "\n" : "", comments);

	buffer_printf(writer->out, "\tlabel=\"\"");
	for (char *rest = text; rest && *rest;) {
		buffer_printf(writer->out, "\n\t\t+ \"");
		print_shortened(writer->out, strsep(&rest, "\n"), MAX_TOOLTIP_WIDTH);
		buffer_printf(writer->out, "\\l\"");
	}
	buffer_printf(writer->out, "\n\t\t+ \" \\l\";\n");
}

int render_dot(const struct rendering *rendering, struct buffer *out)
{
	scoped(frames) *frames = frames_new(
		rendering->profile,
		&(struct frames_options){ .base = rendering->base,
					  .calls_type = rendering_calls_type(rendering) });
	struct writer writer = { rendering, frames, out };
	size_t count, shown = 0;
	auto_free struct total *totals = totals_list(frames, TOTALS_BY_TOTAL, &count);
	auto_free bool *is_shown = xcalloc(frames_count(frames) + 1, sizeof(bool));

	buffer_printf(out, "digraph dwell {\n"
			   "\tgraph [fontname=\"" FONT
			   "\", fontsize=12, labelloc=t, labeljust=l, pad=0.2, "
			   "nodesep=0.2, ranksep=0.25];\n"
			   "\tnode [fontname=\"" FONT "\", shape=box, style=\"filled,rounded\", "
			   "color=\"#8b919b\"];\n"
			   "\tedge [fontname=\"" FONT "\", fontsize=10, arrowsize=0.6];\n");
	for (size_t i = 0; i < count && !rendering_overflows(rendering, out); i++)
		if (weight_reaches(totals[i].total, rendering->node_threshold,
				   frames_total(frames))) {
			is_shown[totals[i].frame] = true;
			print_node(&writer, &totals[i]);
			shown++;
		}
	print_caption(&writer, shown, count);

	auto_free struct call *calls = calls_list(frames, is_shown, CALLS_AMONG, &count);

	for (size_t i = 0; i < count && !rendering_overflows(rendering, out); i++)
		if (weight_reaches(calls[i].weight, rendering->edge_threshold,
				   frames_total(frames)))
			print_edge(&writer, &calls[i]);
	buffer_printf(out, "}\n");
	return 0;
}
