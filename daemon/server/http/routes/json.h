/* What the web page's routes share in writing JSON. */
#pragma once

#include <json-c/json.h>

#include "server/http/reply.h"

/* Adds @value to @object and returns it. */
json_object *api_put(json_object *object, const char *key, json_object *value);
/* Appends @value to @array and returns it. */
json_object *api_push(json_object *array, json_object *value);
/* Takes any bytes. NULL is JSON's null. */
json_object *api_string(const char *text);
/* An array that costs its text alone, since a profile has millions of numbers. */
json_object *api_numbers(const int64_t *numbers, size_t count);
/* A value that is written as @json, which it takes over. */
json_object *api_take_text(struct buffer *json);
/* Makes @root the body of @reply, and frees it. */
void api_reply(struct reply *reply, json_object *root);
