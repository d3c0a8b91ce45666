/* The options that a running JVM was started with. */
#pragma once

#include "collector/reader/reader.h"

/* Puts out a bool: whether -XX:+PreserveFramePointer is in force. Takes no input. */
reader_inspect_fn jvm_options_ask_frame_pointers;
