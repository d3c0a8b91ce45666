#include "collector/probe/refusal.h"

#include "base/alloc.h"
#include "base/text.h"

int refusal_add(struct buffer *problem, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	auto_free char *text = text_format_printable(format, arguments);

	va_end(arguments);
	buffer_printf(problem, "%s", text);
	return error;
}

void refusal_add_item(struct buffer *problem, const char *name, size_t index, size_t count)
{
	refusal_add(problem, 0, "%s%.200s", !index ? "" : index + 1 < count ? ", " : " and ", name);
}

void refusal_add_nearest(struct buffer *problem, const struct nearest *nearest)
{
	size_t count = nearest->best.count;

	if (count)
		buffer_printf(problem, "; the nearest %s ", count > 1 ? "are" : "is");
	for (size_t i = 0; i < count; i++)
		refusal_add_item(problem, nearest->best.items[i].name, i, count);
}
