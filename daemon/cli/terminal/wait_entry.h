/* Reading and printing one entry of /stalls or /threads. Every function takes NULL for it. */
#pragma once

#include <json-c/json_object.h>

#include "base/buffer.h"
#include "cli/terminal/page.h"

/* These return NULL, "" and 0 for a member that is absent. */
struct json_object *entry_get(struct json_object *object, const char *key);
const char *entry_text(struct json_object *object, const char *key);
int64_t entry_number(struct json_object *object, const char *key);
const char *entry_label(struct json_object *entry, const char *name);
/* Returns its process's name, or one name for all the kernel's threads. */
const char *entry_program(struct json_object *entry);
bool entry_is_idle(struct json_object *entry);
/* Returns the length of @array, or 0 if it is none. */
size_t entry_count(struct json_object *array);

/* Appends "redis[12], thread bio[15]". */
void entry_print_thread(struct buffer *text, struct json_object *entry);
/* Appends "blocked (lock)". */
void entry_print_state(struct buffer *text, struct json_object *entry);
/* Appends an RFC 3339 time as local time, with the date unless it is today's. */
void entry_print_time(struct buffer *text, const char *time);
/* Appends the entry's program, state and stack, for comparison. */
void entry_print_key(struct buffer *key, struct json_object *entry);

void entry_add_stack(struct page *page, struct json_object *entry);
/* Adds the comments of a whole @reply. */
void entry_add_comments(struct page *page, struct json_object *reply);

struct entry_group {
	ARRAY(struct json_object *) entries; /* at least one, in the order of the reply */
	int64_t shortest_ns, longest_ns;
};

struct entry_groups {
	ARRAY(struct entry_group) list; /* in the order of their first entries */
};

#define auto_entry_groups __attribute__((cleanup(entry_groups_clear))) struct entry_groups

/* Puts the items of @array together for which @print_key appends the same. */
struct entry_groups entry_groups_make(struct json_object *array,
				      void (*print_key)(struct buffer *key,
							struct json_object *entry));
void entry_groups_clear(struct entry_groups *groups);
