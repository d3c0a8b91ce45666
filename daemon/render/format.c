#include "render/format.h"

const struct format format_table[] = {
	{ "pprof", "application/octet-stream", ".pb.gz", .has_comments = true,
	  .render = render_pprof },
	{ "folded", "text/plain; charset=utf-8", .render = render_folded },
	{ 0 },
};

const struct format *format_find(const char *name)
{
	for (const struct format *format = format_table; format->name; format++)
		if (strcmp(format->name, name) == 0)
			return format;
	return NULL;
}
