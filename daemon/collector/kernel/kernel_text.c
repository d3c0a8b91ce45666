#include "collector/kernel/kernel_text.h"

#include "base/alloc.h"

enum {
	/* Only every so many names have their offset stored; the others are found by skipping. */
	NAME_STRIDE = 16
};

/* Among aliases, prefers a function to the boundary of a section, and the name in the source, such
 * as __x64_sys_getpid, to the other architectures' and the static helper's. */
static int rank(const char *name, bool is_global)
{
	if (strstr(name, "_text_start") || strstr(name, "_text_end") ||
	    strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0)
		return 0;
	return strncmp(name, "__ia32_", 7) == 0 || strncmp(name, "__pi_", 5) == 0 ? 1
										  : 2 + is_global;
}

void kernel_text_mark(struct kernel_text *text, uint64_t address, const char *name)
{
	if (!text->start && (strcmp(name, "_stext") == 0 || strcmp(name, "_text") == 0))
		text->start = address;
	if (strcmp(name, "_etext") == 0)
		text->end = address;
	if (strcmp(name, "__sched_text_start") == 0)
		text->scheduler.start = address;
	if (strcmp(name, "__sched_text_end") == 0)
		text->scheduler.end = address;
}

void kernel_text_add(struct kernel_text *text, uint64_t address, const char *name, bool is_global)
{
	kernel_text_mark(text, address, name);

	uint64_t offset = address - text->start;
	size_t count = text->offsets.count;

	if (!text->start || text->end || offset > UINT32_MAX ||
	    (count && offset < text->offsets.items[count - 1]))
		return;
	if (count && offset == text->offsets.items[count - 1]) {
		if (rank(name, is_global) <=
		    rank(text->names.data + text->last_name, text->is_last_global))
			return;
		text->names.size = text->last_name;
	} else {
		if (count % NAME_STRIDE == 0)
			array_push(&text->name_offsets, text->names.size);
		array_push(&text->offsets, offset);
	}
	text->last_name = text->names.size;
	text->is_last_global = is_global;
	buffer_append(&text->names, name, strlen(name) + 1);
}

bool kernel_text_finish(struct kernel_text *text)
{
	if (!text->offsets.count)
		return false;
	if (!text->end)
		text->end = text->start + text->offsets.items[text->offsets.count - 1];
	text->names.capacity = text->names.size + 1;
	text->names.data = xrealloc(text->names.data, text->names.capacity, 1);
	return true;
}

void kernel_text_clear(struct kernel_text *text)
{
	array_free(&text->offsets);
	array_free(&text->name_offsets);
	buffer_clear(&text->names);
}

bool kernel_text_find(const struct kernel_text *text, uint64_t offset, struct kernel_symbol *symbol)
{
	size_t low = 0, high = text->offsets.count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(text->offsets.items[middle] <= offset ? &low : &high) = middle;
	}
	if (text->offsets.items[low] > offset)
		return false;

	const char *name = text->names.data + text->name_offsets.items[low / NAME_STRIDE];

	for (size_t i = 0; i < low % NAME_STRIDE; i++)
		name += strlen(name) + 1;
	*symbol = (struct kernel_symbol){ name, "", offset };
	return true;
}

struct kernel_span kernel_text_find_span(const struct kernel_text *text, const char *name)
{
	const char *candidate = text->names.data;
	size_t length = strcspn(name, "*");
	struct kernel_span span = { 0 };

	for (size_t i = 0; i + 1 < text->offsets.count; i++, candidate += strlen(candidate) + 1) {
		if (strncmp(candidate, name, length + !name[length]) != 0)
			continue;
		span.start = span.start ?: text->start + text->offsets.items[i];
		span.end = text->start + text->offsets.items[i + 1];
	}
	return span;
}
