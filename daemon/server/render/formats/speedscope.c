/* speedscope's file format: one "sampled" profile, with each distinct stack once. */
#include <stdio.h>

#include "base/version.h"
#include "server/analysis/paths.h"
#include "server/render/caption.h"
#include "server/render/escape.h"

/* A frame's index and a comma, ready to be copied millions of times. */
struct index_text {
	char text[15];
	uint8_t length;
};

static const char *find_unit(const char *unit)
{
	static const char *const known[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds", "bytes" };

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (strcmp(unit, known[i]) == 0)
			return unit;
	return "none";
}

static void print_member(struct buffer *out, const char *key, const char *text)
{
	buffer_printf(out, "\"%s\":\"", key);
	escape_append(out, SYNTAX_JSON, text);
	buffer_printf(out, "\",");
}

/* Items are followed by commas, of which the last gives way to @closing. */
static void close_list(struct buffer *out, const char *closing)
{
	out->size -= out->data[out->size - 1] == ',';
	buffer_printf(out, "%s", closing);
}

static void print_frames(const struct rendering *rendering, struct buffer *out,
			 const struct frames *frames)
{
	buffer_printf(out, "\n\"shared\":{\"frames\":[");
	for (uint32_t id = 1; id <= frames_count(frames) && !rendering_overflows(rendering, out);
	     id++) {
		const struct frame *frame = frames_get(frames, id);

		buffer_printf(out, "\n{");
		print_member(out, "name", frame->name);
		if (*frame->file || *frame->module)
			print_member(out, "file", *frame->file ? frame->file : frame->module);
		close_list(out, "},");
	}
	close_list(out, "]},");
}

static void print_samples(const struct rendering *rendering, struct buffer *out,
			  const struct frames *frames)
{
	size_t count;
	auto_free struct path *paths = paths_list(frames, &count);
	auto_free struct index_text *indexes = xcalloc(frames_count(frames) + 1, sizeof(*indexes));
	auto_buffer weights = { 0 };
	int64_t total = 0;

	for (uint32_t id = 1; id <= frames_count(frames); id++)
		indexes[id].length =
			snprintf(indexes[id].text, sizeof(indexes->text), "%u,", id - 1);
	buffer_printf(out, "\"samples\":[");
	buffer_printf(&weights, "\n\"weights\":[");
	for (size_t i = 0; i < count && !rendering_overflows(rendering, out); i++) {
		/* Another tool's file can hold a difference, and speedscope refuses those. */
		if (paths[i].weight.value < 0)
			continue;
		buffer_printf(out, "\n[");
		for (uint32_t id; (id = frames_next(&paths[i].root));)
			buffer_append(out, indexes[id].text, indexes[id].length);
		close_list(out, "],");
		buffer_printf(&weights, "%" PRId64 ",", paths[i].weight.value);
		total += paths[i].weight.value;
	}
	close_list(out, "],");
	close_list(&weights, "],");
	buffer_printf(out, "%s\n\"startValue\":0,\"endValue\":%" PRId64, weights.data, total);
}

int render_speedscope(const struct rendering *rendering, struct buffer *out)
{
	struct frames_options options = { .starts_with_process =
						  frames_know_processes(rendering->profile) };
	scoped(frames) *frames = frames_new(rendering->profile, &options);
	auto_free char *title = caption_title(rendering);

	buffer_printf(out, "{");
	print_member(out, "$schema", "https://www.speedscope.app/file-format-schema.json");
	print_member(out, "exporter", "dwell@" DWELL_VERSION);
	print_member(out, "name", title);
	print_frames(rendering, out, frames);
	buffer_printf(out, "\n\"profiles\":[{");
	print_member(out, "type", "sampled");
	print_member(out, "name", title);
	print_member(out, "unit", find_unit(rendering->type->unit));
	print_samples(rendering, out, frames);
	buffer_printf(out, "}]}\n");
	return 0;
}
