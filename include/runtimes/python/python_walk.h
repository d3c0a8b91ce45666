/* What the kernel and user space share about the walk up a thread's Python frames.
 *
 * They come before the native frames in a stack, innermost first; python_weave.h puts them
 * in their places. A frame is a hash of its code object's contents and of its instruction. So it
 * means the same in every process, and an address that is reused gives another frame. What it
 * stands for is sent once, at the moment of the walk, so names outlive the process. */
#pragma once

#include "abi/records.h"

/* The offset of a field in one of CPython's structs, unless it says otherwise. */
enum python_field {
	PYTHON_RUNTIME_INTERPRETERS,
	PYTHON_RUNTIME_GIL,
	PYTHON_INTERPRETER_NEXT,
	PYTHON_INTERPRETER_THREADS,
	PYTHON_INTERPRETER_GIL, /* a pointer, where each interpreter may have its own */
	PYTHON_THREAD_NEXT,
	PYTHON_THREAD_INTERPRETER,
	PYTHON_THREAD_ID,
	PYTHON_THREAD_FRAME,
	PYTHON_CFRAME_FRAME, /* where the thread leads to its frame through a _PyCFrame */
	PYTHON_FRAME_PREVIOUS,
	PYTHON_FRAME_CODE,
	PYTHON_FRAME_INSTRUCTION,
	PYTHON_FRAME_IS_ENTRY,
	PYTHON_FRAME_OWNER,
	PYTHON_FRAME_COPY,  /* which of the code's copies a free-threaded build runs */
	PYTHON_ENTRY_OWNER, /* the least owner of a frame that only marks a call from C */
	PYTHON_CODE_NAME,
	PYTHON_CODE_FILE,
	PYTHON_CODE_FIRST_LINE,
	PYTHON_CODE_LINES,
	PYTHON_CODE_INSTRUCTIONS,
	PYTHON_CODE_COPIES,
	PYTHON_COPIES_ENTRIES,
	PYTHON_OBJECT_TYPE,
	PYTHON_OBJECT_LENGTH, /* of bytes and of strings */
	PYTHON_TYPE_SIZE,
	PYTHON_CODE_SIZE, /* what the type of code objects has there */
	PYTHON_BYTES_DATA,
	PYTHON_STRING_STATE,
	PYTHON_STRING_KIND_BIT, /* in the state; `compact` and `ascii` follow its three bits */
	PYTHON_ASCII_DATA,
	PYTHON_COMPACT_DATA,
	/* How much of each struct the walk reads. */
	PYTHON_THREAD_BYTES,
	PYTHON_FRAME_BYTES,
	PYTHON_CODE_BYTES,
	PYTHON_MINOR_VERSION,
	PYTHON_FIELDS
};

enum {
	PYTHON_ABSENT = 0xffff,

	PYTHON_MAX_FRAMES = 384, /* leaves room for native ones */
	PYTHON_MAX_THREADS = 4096,
	PYTHON_MAX_ROUNDS = PYTHON_MAX_THREADS + 2 * PYTHON_MAX_FRAMES,
	PYTHON_OBJECT_BYTES = 256,
	PYTHON_TEXT_BYTES = 512,
	PYTHON_MAX_LINES_BYTES = 128 << 10,
	/* struct _gil_runtime_state with its mutexes and conditions: 208 on x86-64. */
	PYTHON_GIL_BYTES = 224,
};

/* Frames that stand for no code. */
#define PYTHON_AT_GIL frame_of_runtime(RUNTIME_python, 1) /* first: in a futex of the GIL */
#define PYTHON_ENTRY frame_of_runtime(RUNTIME_python, 2)  /* C has called the frame before it */
#define PYTHON_CUT frame_of_runtime(RUNTIME_python, 3)    /* last: there are more frames */

struct python_layout {
	__u16 at[PYTHON_FIELDS];
};

struct python_process {
	__u64 runtime; /* the address of _PyRuntime */
	struct python_layout layout;
};

/* The start of a string or of bytes. */
struct python_text {
	__u64 address, hash;
	__u32 size_bytes; /* of all its data */
	__u16 data_at;
	__u16 width; /* of a character; 0 if it could not be read */
	__u64 object[PYTHON_TEXT_BYTES / 8];
};

/* A runtime_record. Its table of lines follows, up to the end of the record. */
struct python_site_record {
	struct record header;
	__u64 frame;
	__s32 instruction; /* in bytes; negative before the first */
	__s32 first_line;
	__u32 minor_version;
	__u32 lines_bytes; /* of the whole table, which may not all have been sent */
	__u64 pid;         /* whose share of the memory the name counts toward */
	struct python_text name, file;
};

enum python_phase {
	PYTHON_AT_RUNTIME,
	PYTHON_AT_INTERPRETER,
	PYTHON_AT_HINT,
	PYTHON_AT_THREAD,
	PYTHON_AT_FRAME,
};

struct python_walk {
	struct python_process process;
	__u64 thread_pointer;
	__u64 futex, hint;
	__u64 thread; /* its PyThreadState, once that is found */

	__u32 phase, frame_count;
	__u64 address; /* of what the phase reads */
	__u64 interpreter, code_type;
	__u64 code, code_hash, instructions, copies; /* of the latest frame */
	__u64 object[PYTHON_OBJECT_BYTES / 8];
	struct python_text lines;
	struct python_site_record site;
};

/* Returns the futex that a thread with these @registers may be in, or 0. */
static inline __u64 python_futex(const struct walk *registers)
{
	enum {
		RDI = 5,
		ARM64_NR_FUTEX = 98
	};

	if (UNWIND_ARM64)
		return registers->registers[8] == ARM64_NR_FUTEX ? registers->registers[0] : 0;
	return registers->is_return ? registers->registers[RDI] : 0;
}

/* Starts a walk whose process is set. @hint is where the thread's state was the last time, or 0. */
static inline void python_walk_start(struct python_walk *walk, __u64 thread_pointer, __u64 futex,
				     __u64 hint)
{
	walk->futex = futex;
	walk->thread_pointer = thread_pointer;
	walk->hint = hint;
	walk->phase = PYTHON_AT_RUNTIME;
	walk->thread = walk->interpreter = walk->frame_count = walk->code_type = walk->code = 0;
	walk->lines.address = walk->site.name.address = walk->site.file.address = 0;
}
