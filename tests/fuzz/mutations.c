#include "mutations.h"

#include <stdlib.h>

#include "fuzz.h"
#include "server/store/wire.h"

enum {
	MUTATED_BYTES = 32
};

size_t fuzz_mutate_in_place(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	if (size <= MUTATED_BYTES)
		return LLVMFuzzerMutate(data, size, max_size);
	LLVMFuzzerMutate(data + seed % (size - MUTATED_BYTES + 1), MUTATED_BYTES, MUTATED_BYTES);
	return size;
}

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

	*text = xrealloc(*text, size + MUTATED_BYTES + 1, 1);
	(*text)[LLVMFuzzerMutate((uint8_t *)*text, size, size + MUTATED_BYTES)] = '\0';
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

/* Returns false unless @bytes are a whole table. */
static bool rewrite_table(struct cursor bytes, struct buffer *out)
{
	struct wire text = wire_over(bytes.at, bytes.left);
	uint64_t rows = wire_get(&text), sizes[WIRE_MAX_COLUMNS];
	size_t chosen = random() % WIRE_MAX_COLUMNS;
	auto_buffer columns = { 0 };

	for (size_t i = 0; i < WIRE_MAX_COLUMNS; i++)
		sizes[i] = wire_get(&text);
	if (!rows || rows > bytes.left)
		return false;
	wire_put(out, rows);
	for (size_t i = 0; i < WIRE_MAX_COLUMNS; i++) {
		struct wire column = wire_take(&text, sizes[i]);
		size_t start = columns.size;

		for (uint64_t row = 0; row < rows && (sizes[i] || i == chosen); row++) {
			uint64_t number = wire_get(&column);

			if (i == chosen && random() % rows == 0)
				mutate_number(&number, sizeof(number));
			wire_put(&columns, number);
		}
		wire_put(out, columns.size - start);
	}
	buffer_append(out, columns.data, columns.size);
	return !text.is_broken && !wire_left(&text);
}

size_t fuzz_mutate_table(uint8_t *data, size_t size, size_t max_size)
{
	struct cursor rest =
		cursor_from((struct cursor){ .at = data, .left = size }, random() % (size + 1));
	auto_buffer table = { 0 };

	fuzz_take_part(&rest);

	struct cursor part = fuzz_take_part(&rest);

	if (!rewrite_table(part, &table) || size - part.left + table.size > max_size)
		return 0;

	size_t at = part.at - data;

	memmove(data + at + table.size, part.at + part.left, size - at - part.left);
	memcpy(data + at, table.data, table.size);
	return size - part.left + table.size;
}
