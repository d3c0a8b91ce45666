/* Reading and printing one entry of /stalls or /threads. Every function takes NULL for it. */
#pragma once

#include <json-c/json_object.h>

#include "base/buffer.h"
#include "terminal/page.h"

/* These return NULL, "" and 0 for a member that is absent. */
struct json_object *entry_get(struct json_object *object, const char *key);
const char *entry_text(struct json_object *object, const char *key);
int64_t entry_number(struct json_object *object, const char *key);
const char *entry_label(struct json_object *entry, const char *name);
/* Returns the length of @array, or 0 if it is none. */
size_t entry_count(struct json_object *array);

/* Appends "redis[12], thread bio[15]". */
void entry_print_thread(struct buffer *text, struct json_object *entry);
/* Appends "blocked (lock)". */
void entry_print_state(struct buffer *text, struct json_object *entry);
/* Appends an RFC 3339 time as local time, with the date unless it is today's. */
void entry_print_time(struct buffer *text, const char *time);
/* Appends all that tells the entry's stack from another. */
void entry_print_stack_key(struct buffer *key, struct json_object *entry);

void entry_add_stack(struct page *page, struct json_object *entry);
/* Adds the comments of a whole @reply. */
void entry_add_comments(struct page *page, struct json_object *reply);
