#include "server/render/format.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

const struct format format_table[] = {
	{ "pprof", "for go tool pprof, Pyroscope and Parca", "application/octet-stream",
	  .extensions = { ".pb.gz", ".pprof", ".pprof.gz", ".prof" }, .render = render_pprof,
	  .is_download = true, .is_binary = true, .has_comments = true, .takes_base = true },
	{ "folded", "a line for each stack", PLAIN_TEXT,
	  .extensions = { ".folded", ".collapsed", ".fold", ".stacks" }, .render = render_folded,
	  .takes_base = true },
	{ "svg", "an interactive flame graph", "image/svg+xml", .extensions = { ".svg" },
	  .render = render_svg, .has_comments = true, .takes_base = true },
	{ "text", "a report for a terminal", PLAIN_TEXT, .extensions = { ".txt", ".text", ".log" },
	  .render = render_text, .has_comments = true, .takes_report = true, .takes_base = true },
	{ "csv", "a whole report, with exact numbers", "text/csv; charset=utf-8",
	  .extensions = { ".csv" }, .render = render_csv, .is_download = true, .takes_report = true,
	  .takes_base = true },
	{ "dot", "a call graph for Graphviz", "text/vnd.graphviz; charset=utf-8",
	  .extensions = { ".dot", ".gv" }, .render = render_dot, .is_download = true,
	  .has_comments = true, .takes_thresholds = true, .takes_base = true },
	{ "speedscope", "JSON for the speedscope viewer", "application/json",
	  .extensions = { ".speedscope.json", ".json", ".speedscope" }, .render = render_speedscope,
	  .is_download = true },
	{ 0 },
};

const struct format *format_find(const char *name)
{
	for (const struct format *format = format_table; format->name; format++)
		if (strcmp(format->name, name) == 0)
			return format;
	return NULL;
}

const struct format *format_for_path(const char *path)
{
	size_t length = strlen(path);

	for (const struct format *format = format_table; format->name; format++)
		for (const char *const *end = format->extensions; *end; end++)
			if (length >= strlen(*end) &&
			    strcasecmp(path + length - strlen(*end), *end) == 0)
				return format;
	return NULL;
}
