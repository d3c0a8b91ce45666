#include "collector/walk/held_copy.h"

#include <lz4.h>
#include <stdlib.h>

#include "base/alloc.h"

void held_copy_set(struct held_copy *held, struct stack_copy copy)
{
	*held->account_bytes += copy.size - held->copy.size;
	free((void *)held->copy.bytes);
	held->copy = copy;
	held->unpacked_size = 0;
}

void held_copy_clear(struct held_copy *held)
{
	held_copy_set(held, (struct stack_copy){ 0 });
}

void held_copy_pack(struct held_copy *held)
{
	struct stack_copy plain = held->copy;

	if (held->unpacked_size || !plain.size)
		return;

	int capacity = LZ4_compressBound((int)plain.size);
	auto_free char *packed = xrealloc(NULL, 1, capacity);
	size_t size = LZ4_compress_default(plain.bytes, packed, (int)plain.size, capacity);

	held_copy_set(held, (struct stack_copy){ plain.address, xmemdup(packed, size), size });
	held->unpacked_size = plain.size;
}

const struct stack_copy *held_copy_get(struct held_copy *held)
{
	if (held->unpacked_size) {
		char *plain = xrealloc(NULL, 1, held->unpacked_size);
		int size = LZ4_decompress_safe(held->copy.bytes, plain, (int)held->copy.size,
					       (int)held->unpacked_size);

		held_copy_set(held, (struct stack_copy){ held->copy.address, plain,
							 size < 0 ? 0 : size });
	}
	return &held->copy;
}
