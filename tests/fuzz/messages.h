/* Mutations of protocol buffers. Those of their bytes hardly ever leave one that can be unpacked.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

/* Changes, repeats or removes one field somewhere in @message, as random() chooses. It must have
 * been unpacked with the default allocator. */
void fuzz_mutate_message(ProtobufCMessage *message);
