#include "messages.h"

#include <stdlib.h>

#include "fuzz.h"

enum {
	MAX_GROWTH_BYTES = 32
};

static size_t size_of(ProtobufCType type)
{
	bool is_narrow = type == PROTOBUF_C_TYPE_BOOL || type == PROTOBUF_C_TYPE_ENUM ||
			 type == PROTOBUF_C_TYPE_INT32 || type == PROTOBUF_C_TYPE_UINT32;

	return is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Most numbers are indexes or IDs, and the rest have limits. */
static void mutate_number(void *value, size_t size)
{
	uint64_t small = random() % 32,
		 number = random() % 2 ? small : (1ULL << random() % 64) - small % 2;

	number = random() % 8 ? number : -number;
	memcpy(value, &number, size);
}

static void mutate_text(char **text)
{
	size_t size = strlen(*text);

	*text = xrealloc(*text, size + MAX_GROWTH_BYTES + 1, 1);
	(*text)[LLVMFuzzerMutate((uint8_t *)*text, size, size + MAX_GROWTH_BYTES)] = '\0';
}

static void mutate_value(ProtobufCType type, void *value)
{
	if (type == PROTOBUF_C_TYPE_STRING)
		mutate_text(value);
	else if (type != PROTOBUF_C_TYPE_MESSAGE)
		mutate_number(value, size_of(type));
	else if (*(ProtobufCMessage **)value)
		fuzz_mutate_message(*(ProtobufCMessage **)value);
}

static void copy_value(ProtobufCType type, const void *from, void *to)
{
	if (type == PROTOBUF_C_TYPE_STRING) {
		*(char **)to = xstrdup(*(char *const *)from);
	} else if (type == PROTOBUF_C_TYPE_MESSAGE) {
		const ProtobufCMessage *message = *(ProtobufCMessage *const *)from;
		size_t size = protobuf_c_message_get_packed_size(message);
		auto_free uint8_t *bytes = xcalloc(size + 1, 1);

		protobuf_c_message_pack(message, bytes);
		*(ProtobufCMessage **)to =
			protobuf_c_message_unpack(message->descriptor, NULL, size, bytes);
	} else {
		memcpy(to, from, size_of(type));
	}
}

static void mutate_list(ProtobufCType type, char **items, size_t *count)
{
	size_t size = size_of(type), at = random() % *count * size;
	long choice = random() % 8;

	if (choice == 0 && type != PROTOBUF_C_TYPE_STRING) {
		--*count;
		if (type == PROTOBUF_C_TYPE_MESSAGE)
			protobuf_c_message_free_unpacked(((ProtobufCMessage **)*items)[*count],
							 NULL);
		return;
	}
	if (choice <= 2) {
		*items = xrealloc(*items, *count + 1, size);
		copy_value(type, *items + at, *items + *count * size);
		at = (*count)++ * size;
	}
	mutate_value(type, *items + at);
}

void fuzz_mutate_message(ProtobufCMessage *message)
{
	const ProtobufCMessageDescriptor *descriptor = message->descriptor;
	const ProtobufCFieldDescriptor *field =
		&descriptor->fields[random() % descriptor->n_fields];
	void *value = (char *)message + field->offset;
	size_t *count = (size_t *)((char *)message + field->quantifier_offset);

	if (field->label != PROTOBUF_C_LABEL_REPEATED)
		mutate_value(field->type, value);
	else if (*count)
		mutate_list(field->type, value, count);
}
