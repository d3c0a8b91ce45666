#include "api/json.h"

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

/* printf() would take most of a large profile's time. */
static void append_number(struct buffer *text, int64_t number, char after)
{
	char digits[MAX_NUMBER_BYTES], *end = digits + sizeof(digits), *at = end;
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

	*--at = after;
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (number < 0)
		*--at = '-';
	buffer_append(text, at, (size_t)(end - at));
}

json_object *api_numbers(const int64_t *numbers, size_t count)
{
	json_object *array = json_object_new_array();
	struct buffer text = { 0 };

	buffer_printf(&text, count ? "[" : "[]");
	for (size_t i = 0; i < count; i++)
		append_number(&text, numbers[i], i + 1 < count ? ',' : ']');
	json_object_set_serializer(array, json_object_userdata_to_json_string, text.data,
				   json_object_free_userdata);
	return array;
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
