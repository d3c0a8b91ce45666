/* How often and how long threads wait at each site. Text shows a site from the program's own call
 * outwards; CSV has the whole stack. */
#include <sys/param.h>

#include "server/analysis/wait_sites.h"
#include "server/render/call_site.h"
#include "server/render/layout.h"
#include "server/render/report.h"
#include "server/render/table.h"

enum {
	USUAL_SITES = 15,
	MAX_SHOWN_CALLERS = 5,
};

enum {
	TOTAL,
	COUNT,
	MEDIAN,
	P99,
	LONGEST,
	WAIT,
	STATE,
	REASON,
	IDLE,
	COMM,
	FUNCTION,
	SOURCE_FILE,
	LINE,
	NOTE,
	STACK,
	COLUMNS
};

static const struct column columns[COLUMNS] = {
	[TOTAL] = { "total", "Total", COLUMN_WEIGHT },
	[COUNT] = { "count", "Count", COLUMN_NUMBER },
	[MEDIAN] = { "median", "Median", COLUMN_AMOUNT },
	[P99] = { "p99", "p99", COLUMN_AMOUNT },
	[LONGEST] = { "max", "Max", COLUMN_AMOUNT },
	[WAIT] = { NULL, "Wait", COLUMN_TEXT },
	[STATE] = { "state", NULL, COLUMN_TEXT },
	[REASON] = { "reason", NULL, COLUMN_TEXT },
	[IDLE] = { "idle", NULL, COLUMN_TEXT },
	[COMM] = { "comm", "Process", COLUMN_TEXT },
	[FUNCTION] = { "function", NULL, COLUMN_TEXT },
	[SOURCE_FILE] = { "file", NULL, COLUMN_PATH },
	[LINE] = { "line", NULL, COLUMN_NUMBER },
	[NOTE] = { "note", NULL, COLUMN_TEXT },
	[STACK] = { "stack", NULL, COLUMN_TEXT },
};

struct stack {
	ARRAY(const struct frame *) frames; /* root first */
	struct call_site call;
};

static void print_frame(struct buffer *out, const char *word, const struct frame *frame)
{
	buffer_printf(out, "    %-4s  %s", word, frame->name);
	if (frame->line)
		buffer_printf(out, "  %s:%u", layout_file_name(frame->file), frame->line);
	else if (*frame->module && !strstr(frame->name, "+0x"))
		buffer_printf(out, "  %s", layout_file_name(frame->module));
	buffer_printf(out, "\n");
}

static void print_call_site(struct buffer *out, const struct stack *stack)
{
	const struct frame *const *frames = stack->frames.items;
	const struct call_site *call = &stack->call;
	size_t depth = call->site;

	if (call->library && call->kernel)
		buffer_printf(out, "    in    %s, and the kernel's %s\n",
			      frames[call->library]->name, frames[call->kernel]->name);
	else if (call->library || call->kernel)
		buffer_printf(out, "    in    %s%s\n", call->kernel ? "the kernel's " : "",
			      frames[call->library ?: call->kernel]->name);
	print_frame(out, "at", frames[depth]);
	while (depth > call->outermost && call->site - depth < MAX_SHOWN_CALLERS)
		print_frame(out, "from", frames[--depth]);
	if (depth > call->outermost)
		buffer_printf(out, "          and %zu more\n", depth - call->outermost);
}

/* As in the folded format. */
static void print_whole_stack(struct buffer *out, const struct stack *stack)
{
	size_t size = 0;

	array_foreach(frame, &stack->frames)
		size += strlen((*frame)->name) + 1;

	char *end = buffer_extend(out, size);

	array_foreach(frame, &stack->frames) {
		for (const char *at = (*frame)->name; *at; at++)
			*end++ = *at == ';' ? ':' : *at;
		*end++ = ';';
	}
	out->data[--out->size] = '\0';
}

static const char *explain_lack_of_lengths(const struct wait_site *site)
{
	if (site->has_lengths || !site->weight.value)
		return "";
	return site->count ? "no percentiles: the profile does not hold the lengths of these waits"
			   : "no percentiles: none of these waits has ended";
}

static void add_site(struct table *table, const struct wait_site *site, const struct stack *stack)
{
	const char *note = explain_lack_of_lengths(site);
	auto_free char *wait = xasprintf("%s%s", *site->reason ? site->reason : site->state,
					 strcmp(site->idle, LABEL_TRUE) == 0 ? ", idle" : "");
	auto_buffer text = { 0 };
	struct row row = { .cells = { [TOTAL] = cell_weight(site->weight),
				      [COUNT] = cell_number(site->count),
				      [WAIT] = cell_text(wait),
				      [STATE] = cell_text(site->state),
				      [REASON] = cell_text(site->reason),
				      [IDLE] = cell_text(site->idle),
				      [COMM] = cell_text(site->comm),
				      [NOTE] = cell_text(note) },
			   .starts_group = true };

	if (site->has_lengths) {
		row.cells[MEDIAN] = cell_number(site->median_ns);
		row.cells[P99] = cell_number(site->p99_ns);
		row.cells[LONGEST] = cell_number(site->longest_ns);
	} else if (!table->is_whole) {
		row.cells[MEDIAN] = row.cells[P99] = row.cells[LONGEST] = cell_text("-");
		if (*note)
			buffer_printf(&text, "    (%s)\n", note);
	}
	if (stack->frames.count && table->is_whole) {
		const struct frame *frame = stack->frames.items[stack->call.site];

		print_whole_stack(&text, stack);
		row.cells[FUNCTION] = cell_text(frame->name);
		row.cells[SOURCE_FILE] = cell_text(frame->file);
		row.cells[LINE] = frame->line ? cell_number(frame->line) : (struct cell){ 0 };
		row.cells[STACK] = cell_text(text.data);
	} else if (stack->frames.count) {
		print_call_site(&text, stack);
	}
	row.details = text.data;
	table->add_row(table, &row);
}

static void read_stack(struct stack *stack, const struct frames *frames, struct frames_cursor root)
{
	stack->frames.count = 0;
	for (uint32_t frame; (frame = frames_next(&root));)
		array_push(&stack->frames, frames_get(frames, frame));
	stack->call = call_site_find(stack->frames.items, stack->frames.count);
}

void report_waits(const struct rendering *rendering, struct table *table)
{
	/* Two calls in one function are two sites, but lines move from build to build. */
	struct frames_options options = { rendering->base,
					  rendering->base ? FRAMES_BY_FUNCTION : FRAMES_BY_LINE,
					  .keeps_lengths = true };
	scoped(frames) *frames = frames_new(rendering->profile, &options);
	size_t count;
	auto_free struct wait_site *sites = wait_sites_list(frames, rendering->profile, &count);
	struct stack stack = { 0 };
	struct wait_site others = { 0 };
	size_t other_count = 0;

	table_start(table, columns, COLUMNS);
	for (size_t i = 0; i < count; i++)
		if (table_wants(table, i, USUAL_SITES, sites[i].weight)) {
			read_stack(&stack, frames, sites[i].root);
			add_site(table, &sites[i], &stack);
		} else {
			weight_add(&others.weight, sites[i].weight);
			others.count += sites[i].count;
			others.longest_ns = MAX(others.longest_ns, sites[i].longest_ns);
			other_count++;
		}
	array_free(&stack.frames);

	auto_free char *name = table_name_others(other_count);
	struct row row = { .cells = { [TOTAL] = cell_weight(others.weight),
				      [COUNT] = cell_number(others.count),
				      [WAIT] = cell_text(name) },
			   .starts_group = true };

	if (others.longest_ns)
		row.cells[LONGEST] = cell_number(others.longest_ns);
	if (other_count)
		table->add_row(table, &row);
	buffer_printf(
		&table->note,
		"A total is the time within the range. The other figures are of the waits that "
		"ended in it, at their whole lengths.%s",
		rendering->type->states & LABEL_IS_RUNNING ? " Running time is in no row." : "");
}
