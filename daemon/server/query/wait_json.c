/* The writing side of wait_list.h. */
#include <glib.h>
#include <inttypes.h>

#include "profile/fixed_labels.h"
#include "profile/system_module.h"
#include "server/analysis/frames.h"
#include "server/query/moment.h"
#include "server/query/wait_list.h"

static void write_raw(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text));
}

/* Beyond what JSON demands, it escapes whatever could steer the terminal that curl prints to. */
static bool needs_escape(gunichar character)
{
	return character < ' ' || character == '"' || character == '\\' ||
	       (character >= 0x7f && character <= 0x9f) || character == 0x2028 ||
	       character == 0x2029;
}

/* @text is valid UTF-8, as all strings of a profile are. Unlike escape_append(), this replaces
 * nothing, so that a label that is read from here works as a filter. */
static void write_string(struct buffer *out, const char *text)
{
	write_raw(out, "\"");
	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		gunichar character = *at > 0 ? (gunichar)*at : g_utf8_get_char(at);

		if (needs_escape(character)) {
			buffer_append(out, text, at - text);
			buffer_printf(out, "\\u%04x", character);
			text = g_utf8_next_char(at);
		}
	}
	write_raw(out, text);
	write_raw(out, "\"");
}

/* Starts an item of an array or object. */
static void write_comma(struct buffer *out)
{
	if (!strchr("[{", out->data[out->size - 1]))
		write_raw(out, ",");
}

static void write_key(struct buffer *out, const char *key)
{
	write_comma(out);
	write_string(out, key);
	write_raw(out, ":");
}

static void write_number(struct buffer *out, const char *key, uint64_t number)
{
	write_key(out, key);
	buffer_printf(out, "%" PRIu64, number);
}

static void write_time(struct buffer *out, const char *key, uint64_t unix_ns)
{
	write_key(out, key);
	write_raw(out, unix_ns ? "\"" : "null");
	if (unix_ns) {
		moment_print(out, unix_ns);
		write_raw(out, "\"");
	}
}

static void write_if_known(struct buffer *out, const char *key, const struct profile *profile,
			   uint32_t string)
{
	if (string) {
		write_key(out, key);
		write_string(out, profile_get_string(profile, string));
	}
}

static void write_labels(struct buffer *out, const struct profile *profile, uint32_t id)
{
	write_key(out, "labels");
	write_raw(out, "{");
	for (int key = 0; id && key < LABEL_COUNT; key++) {
		uint32_t value = profile_get_labels(profile, id)->values[key];

		if (label_table[key].is_number && value)
			write_number(out, label_table[key].name, value - 1);
		else
			write_if_known(out, label_table[key].name, profile, value);
	}
	for (const struct fixed_label *label = fixed_labels_get(); id && label->name; label++) {
		write_key(out, label->name);
		write_string(out, label->value);
	}
	write_raw(out, "}");
}

static void write_frame(struct buffer *out, const struct profile *profile, uint32_t id,
			const struct profile_line *line, bool is_inlined)
{
	const struct profile_location *location = profile_get_location(profile, id);
	const struct profile_function *function = profile_get_function(profile, line->function);
	uint32_t path = location->module ? profile_get_module(profile, location->module)->path : 0;
	bool is_gap = !location->module && location->kind == FRAME_NATIVE;

	write_raw(out, "{\"kind\":");
	write_string(out, is_gap ? "gap" : frame_kind_names[location->kind]);
	write_if_known(out, "module", profile, path);
	write_if_known(out, "file", profile, function->file);
	if (line->line)
		write_number(out, "line", line->line);
	if (!is_gap && location->kind == FRAME_NATIVE &&
	    system_module_has_frame(profile_get_string(profile, path),
				    profile_get_string(profile, function->name)))
		write_raw(out, ",\"library\":true");
	write_raw(out, is_inlined ? ",\"inlined\":true}" : "}");
}

static void write_stack_as(struct buffer *out, const struct profile *profile, uint32_t id,
			   bool is_names)
{
	size_t depth = 0, count;
	const uint32_t *stack = id ? profile_get_stack(profile, id, &depth) : NULL;

	write_key(out, is_names ? "stack" : "frames");
	write_raw(out, "[");
	while (depth--) {
		const struct profile_line *lines = profile_get_lines(profile, stack[depth], &count);

		for (size_t i = count; i--;) {
			uint32_t name = profile_get_function(profile, lines[i].function)->name;

			write_comma(out);
			if (is_names)
				write_string(out, profile_get_string(profile, name));
			else
				write_frame(out, profile, stack[depth], &lines[i], i + 1 < count);
		}
	}
	write_raw(out, "]");
}

/* The threads of a pool come one after another, with one stack. */
static void write_place(struct buffer *out, struct wait_list *list, uint32_t labels, uint32_t stack)
{
	struct written_stack *recent = &list->recent_stacks[stack % COUNT_OF(list->recent_stacks)];

	write_labels(out, list->profile, labels);
	if (recent->json.size && recent->id == stack) {
		buffer_append(out, recent->json.data, recent->json.size);
		return;
	}

	size_t start = out->size;

	write_stack_as(out, list->profile, stack, true);
	write_stack_as(out, list->profile, stack, false);
	recent->id = stack;
	recent->json.size = 0;
	buffer_append(&recent->json, out->data + start, out->size - start);
}

static void write_wait(struct buffer *out, struct wait_list *list, const struct listed_wait *wait)
{
	const struct profile_stall *stall = wait->stall;

	if (!list->is_of_stalls && !wait->is_ongoing) {
		write_labels(out, list->profile, stall->labels);
		return;
	}
	write_time(out, "start", stall->start_unix_ns);
	write_number(out, "duration_ns", stall->duration_ns);
	write_number(out, "runnable_ns", stall->runnable_ns);
	if (list->is_of_stalls)
		write_raw(out, wait->is_ongoing ? ",\"ongoing\":true" : ",\"ongoing\":false");
	write_place(out, list, stall->labels, stall->stack);
	if (stall->waker_labels || stall->waker_stack) {
		write_raw(out, ",\"waker\":{");
		write_place(out, list, stall->waker_labels, stall->waker_stack);
		write_raw(out, "}");
	}
}

static void write_head(struct buffer *out, const struct wait_list *list)
{
	size_t count;
	const uint32_t *comments = profile_get_comments(list->profile, &count);

	write_raw(out, "{");
	if (list->is_of_stalls) {
		write_time(out, "from", list->from_unix_ns);
		write_time(out, "to", list->to_unix_ns);
		write_number(out, "matched", list->matched_count);
		write_number(out, "shed", profile_get_range(list->profile)->shed_stalls);
	} else {
		write_time(out, "time", list->to_unix_ns);
	}
	write_raw(out, ",\"comments\":[");
	for (size_t i = 0; i < count; i++) {
		write_comma(out);
		write_string(out, profile_get_string(list->profile, comments[i]));
	}
	write_raw(out, list->is_of_stalls ? "],\"stalls\":[" : "],\"threads\":[");
}

bool wait_list_write(struct wait_list *list, struct buffer *out)
{
	size_t piece = list->written_count;

	if (piece > list->waits.count + 1)
		return false;
	if (piece == 0) {
		write_head(out, list);
	} else if (piece <= list->waits.count) {
		/* A line for each, for grep. */
		write_raw(out, piece == 1 ? "\n{" : ",\n{");
		write_wait(out, list, &list->waits.items[piece - 1]);
		write_raw(out, "}");
	} else {
		write_raw(out, "\n]}\n");
	}
	list->written_count++;
	return true;
}
