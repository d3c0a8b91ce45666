/* Mutations for formats in which a byte more or less spoils all that follows. The last two draw
 * from random(). */
#pragma once

#include <protobuf-c/protobuf-c.h>

/* Changes a few bytes of a file, and keeps its size. */
size_t fuzz_mutate_in_place(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* Changes, repeats or removes one field somewhere in @message, which has been unpacked with the
 * default allocator. */
void fuzz_mutate_message(ProtobufCMessage *message);

/* Changes one number in a part that is a table of history/wire.h, and the size of its column.
 * Returns the new size of the input, or 0 if it is unchanged. */
size_t fuzz_mutate_table(uint8_t *data, size_t size, size_t max_size);
