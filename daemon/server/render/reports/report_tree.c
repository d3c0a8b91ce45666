/* The call tree and the hot path. Text indents only where the tree branches, since stacks are
 * deeper than a terminal is wide. */
#include <math.h>

#include "server/analysis/call_tree.h"
#include "server/render/report.h"
#include "server/render/table.h"

#define MIN_TEXT_SHARE 0.005

enum {
	MAX_TEXT_NODES = 1000,
	MAX_CSV_NODES = 100000
};

enum {
	CALLS,
	SELF,
	TOTAL,
	DEPTH,
	NAME,
	MODULE,
	COLUMNS
};

static const struct column columns[COLUMNS] = {
	[CALLS] = { "calls", "Calls", COLUMN_COUNT },
	[SELF] = { "self", "Self", COLUMN_WEIGHT },
	[TOTAL] = { "total", "Total", COLUMN_WEIGHT },
	[DEPTH] = { "depth", NULL, COLUMN_NUMBER },
	[NAME] = { "function", "Function", COLUMN_TEXT },
	[MODULE] = { "module", "Module", COLUMN_PATH },
};

struct writer {
	struct table *table;
	const struct frames *frames;
	const struct call_node *nodes;
	double min_others; /* the share from which callees that were left out get a row */
	struct buffer branches;
	size_t *branch_sizes; /* by node: how much of the branches goes before its callees */
};

static bool has_others(const struct writer *writer, const struct call_node *node)
{
	return node->omitted_count &&
	       weight_reaches(node->omitted, writer->min_others, writer->nodes->total);
}

/* Adds a row for a callee of the node at @parent, and leaves the branches as its own need them. */
static void add_callee(struct writer *writer, uint32_t parent, bool is_first, bool is_last,
		       struct row *row)
{
	struct buffer *branches = &writer->branches;
	bool is_only = is_first && is_last;

	branches->size = writer->branch_sizes[parent];
	buffer_printf(branches, "%s", is_only ? "" : is_last ? "└ " : "├ ");
	row->lead = branches->data;
	writer->table->add_row(writer->table, row);
	branches->size = writer->branch_sizes[parent];
	buffer_printf(branches, "%s", is_only ? "" : is_last ? "  " : "│ ");
}

static void add_node(struct writer *writer, uint32_t index)
{
	const struct call_node *node = &writer->nodes[index];
	const struct frame *frame = frames_get(writer->frames, node->frame);
	struct row row = { .cells = { [CALLS] = cell_calls(node->self),
				      [SELF] = cell_weight(node->self),
				      [TOTAL] = cell_weight(node->total),
				      [DEPTH] = cell_number(node->depth),
				      [NAME] = cell_text(frame->name),
				      [MODULE] = cell_text(frame->module) } };
	bool is_last = !node->next_sibling && !has_others(writer, &writer->nodes[node->parent]);

	add_callee(writer, node->parent, index <= node->parent + 1, !index || is_last, &row);
	writer->branch_sizes[index] = writer->branches.size;
}

static void add_others(struct writer *writer, uint32_t index)
{
	const struct call_node *node = &writer->nodes[index];

	if (!has_others(writer, node))
		return;

	auto_free char *name = table_name_others(node->omitted_count);
	struct row row = { .cells = { [CALLS] = cell_calls(node->omitted),
				      [SELF] = cell_weight(node->omitted),
				      [TOTAL] = cell_weight(node->omitted),
				      [DEPTH] = cell_number(node->depth + 1),
				      [NAME] = cell_text(name) } };

	add_callee(writer, index, !node->first_child, true, &row);
}

static void fill(struct table *table, const struct call_tree_options *options)
{
	const struct rendering *rendering = table->rendering;
	struct frames_options frames_options = { rendering->base,
						 .starts_with_process =
							 frames_know_processes(rendering->profile),
						 .calls_type = rendering_calls_type(rendering) };
	scoped(frames) *frames = frames_new(rendering->profile, &frames_options);
	size_t count;
	auto_free struct call_node *nodes = call_tree_list(frames, options, &count);
	auto_free size_t *branch_sizes = xcalloc(count, sizeof(*branch_sizes));
	struct writer writer = { table, frames, nodes,
				 options->is_hot_path ? INFINITY : options->min_share,
				 .branch_sizes = branch_sizes };

	table_start(table, columns, COLUMNS);
	for (uint32_t index = 0; index < count && weight_is_there(nodes->total); index++) {
		add_node(&writer, index);
		if (nodes[index].first_child)
			continue;
		/* A leaf ends its own subtree, and those of which it is the last part. */
		for (uint32_t done = index;; done = nodes[done].parent) {
			add_others(&writer, done);
			if (!done || nodes[done].next_sibling)
				break;
		}
	}
	buffer_clear(&writer.branches);
}

void report_tree(const struct rendering *rendering, struct table *table)
{
	struct call_tree_options options = { .max_nodes = MAX_CSV_NODES };

	if (!table->is_whole)
		options = (struct call_tree_options){ .min_share = MIN_TEXT_SHARE,
						      .max_nodes = rendering->max_rows
									   ?: MAX_TEXT_NODES };
	fill(table, &options);
	buffer_printf(
		&table->note,
		"An only callee stands right below its caller. Calls under %g%% are left out.",
		100 * MIN_TEXT_SHARE);
}

void report_hotpath(const struct rendering *rendering, struct table *table)
{
	fill(table, &(struct call_tree_options){ .is_hot_path = true });
	buffer_printf(&table->note, "Each function is the callee %s of the one above it.",
		      rendering->base ? "that changed most" : "with the most weight");
}
