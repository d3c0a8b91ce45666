#include "server/http/routes/json.h"

#include "base/alloc.h"
#include "base/text.h"

enum {
	MAX_NUMBER_BYTES = sizeof("-9223372036854775808,") - 1
};

json_object *api_put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

json_object *api_push(json_object *array, json_object *value)
{
	json_object_array_add(array, value);
	return value;
}

json_object *api_string(const char *text)
{
	auto_free char *valid = text ? text_make_valid(text) : NULL;

	return valid ? json_object_new_string(valid) : NULL;
}

/* printf() would take most of a large profile's time. Returns the end. */
static char *format_number(char *at, int64_t number)
{
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

	if (number < 0)
		*at++ = '-';
	for (uint64_t left = rest; left >= 10; left /= 10)
		at++;
	for (char *digit = at; rest || digit == at; rest /= 10)
		*digit-- = (char)('0' + rest % 10);
	return at + 1;
}

json_object *api_take_text(struct buffer *json)
{
	json_object *value = json_object_new_array();

	json_object_set_serializer(value, json_object_userdata_to_json_string, json->data,
				   json_object_free_userdata);
	*json = (struct buffer){ 0 };
	return value;
}

json_object *api_numbers(const int64_t *numbers, size_t count)
{
	struct buffer list = { 0 };
	char chunk[4096], *at = chunk;

	buffer_printf(&list, "[");
	for (size_t i = 0; i < count; i++) {
		if (i)
			*at++ = ',';
		at = format_number(at, numbers[i]);
		if (i + 1 == count || at + MAX_NUMBER_BYTES > chunk + sizeof(chunk)) {
			buffer_append(&list, chunk, (size_t)(at - chunk));
			at = chunk;
		}
	}
	buffer_printf(&list, "]");
	return api_take_text(&list);
}

void api_reply(struct reply *reply, json_object *root)
{
	size_t size = 0;
	const char *text = json_object_to_json_string_length(
		root, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &size);

	reply->status = MHD_HTTP_OK;
	reply->content_type = "application/json";
	buffer_append(&reply->body, text, size);
	json_object_put(root);
}
