#include "cli/terminal/wait_entry.h"

#include <glib.h>

#include "base/alloc.h"
#include "base/interner.h"
#include "profile/labels.h"

struct json_object *entry_get(struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *entry_text(struct json_object *object, const char *key)
{
	return json_object_get_string(entry_get(object, key)) ?: "";
}

int64_t entry_number(struct json_object *object, const char *key)
{
	return MAX(json_object_get_int64(entry_get(object, key)), 0);
}

const char *entry_label(struct json_object *entry, const char *name)
{
	return entry_text(entry_get(entry, "labels"), name);
}

size_t entry_count(struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static struct json_object *item_at(struct json_object *array, size_t index)
{
	return index < entry_count(array) ? json_object_array_get_idx(array, index) : NULL;
}

bool entry_is_idle(struct json_object *entry)
{
	return strcmp(entry_label(entry, "idle"), LABEL_TRUE) == 0;
}

void entry_print_thread(struct buffer *text, struct json_object *entry)
{
	const char *pid = entry_label(entry, "pid"), *tid = entry_label(entry, "tid");

	buffer_printf(text, "%s", entry_label(entry, "comm"));
	if (*pid)
		buffer_printf(text, "[%s]", pid);
	if (*tid && strcmp(pid, tid) != 0)
		buffer_printf(text, ", thread %s[%s]", entry_label(entry, "thread"), tid);
}

void entry_print_state(struct buffer *text, struct json_object *entry)
{
	const char *reason = entry_label(entry, "reason");

	buffer_printf(text, "%s", entry_is_idle(entry) ? "idle" : entry_label(entry, "state"));
	if (*reason)
		buffer_printf(text, " (%s)", reason);
}

void entry_print_time(struct buffer *text, const char *time)
{
	g_autoptr(GDateTime) given = g_date_time_new_from_iso8601(time, NULL);
	g_autoptr(GDateTime) local = given ? g_date_time_to_local(given) : NULL;
	g_autoptr(GDateTime) now = g_date_time_new_now_local();

	if (!local) {
		buffer_printf(text, "%s", time);
		return;
	}

	bool is_today = g_date_time_get_year(local) == g_date_time_get_year(now) &&
			g_date_time_get_day_of_year(local) == g_date_time_get_day_of_year(now);
	auto_free char *seconds = g_date_time_format(local, is_today ? "%T" : "%F %T");

	buffer_printf(text, "%s.%03d", seconds, g_date_time_get_microsecond(local) / 1000);
}

static struct page_frame frame_at(struct json_object *entry, size_t index)
{
	struct json_object *frame = item_at(entry_get(entry, "frames"), index);

	return (struct page_frame){
		.name = json_object_get_string(item_at(entry_get(entry, "stack"), index)) ?: "",
		.module = entry_text(frame, "module"),
		.file = entry_text(frame, "file"),
		.line = (uint32_t)entry_number(frame, "line"),
		.is_kernel = strcmp(entry_text(frame, "kind"), "kernel") == 0,
	};
}

const char *entry_program(struct json_object *entry)
{
	bool is_kernel = frame_at(entry, 0).is_kernel && !*entry_label(entry, "exe");

	return is_kernel ? "the kernel" : entry_label(entry, "comm");
}

void entry_print_key(struct buffer *key, struct json_object *entry)
{
	buffer_printf(key, "%s%c", entry_program(entry), '\0');
	entry_print_state(key, entry);
	for (size_t i = entry_count(entry_get(entry, "stack")); i-- > 0;) {
		struct page_frame frame = frame_at(entry, i);

		buffer_printf(key, "%s%c%u%c", frame.name, '\0', frame.line, '\0');
	}
}

void entry_add_stack(struct page *page, struct json_object *entry)
{
	for (size_t i = entry_count(entry_get(entry, "stack")); i-- > 0;) {
		struct page_frame frame = frame_at(entry, i);

		page_add_frame(page, &frame);
	}
}

void entry_add_comments(struct page *page, struct json_object *reply)
{
	struct json_object *comments = entry_get(reply, "comments");

	for (size_t i = 0; i < entry_count(comments); i++)
		page_add(page, PAGE_PLAIN, "%s",
			 json_object_get_string(item_at(comments, i)) ?: "");
}

struct entry_groups entry_groups_make(struct json_object *array,
				      void (*print_key)(struct buffer *key,
							struct json_object *entry))
{
	struct interner keys = INTERNER_EMPTY;
	struct entry_groups groups = { 0 };

	for (size_t i = 0; i < entry_count(array); i++) {
		struct json_object *entry = item_at(array, i);
		int64_t duration_ns = entry_number(entry, "duration_ns");
		auto_buffer key = { 0 };

		print_key(&key, entry);

		size_t at = interner_add(&keys, key.data, key.size) - 1;
		struct entry_group *group = at >= groups.list.count ? array_extend(&groups.list, 1)
								    : &groups.list.items[at];

		group->shortest_ns =
			group->entries.count ? MIN(group->shortest_ns, duration_ns) : duration_ns;
		group->longest_ns = MAX(group->longest_ns, duration_ns);
		array_push(&group->entries, entry);
	}
	interner_clear(&keys);
	return groups;
}

void entry_groups_clear(struct entry_groups *groups)
{
	array_foreach(group, &groups->list)
		array_free(&group->entries);
	array_free(&groups->list);
}
