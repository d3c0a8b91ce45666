/* A runtime's walk, built for user space: of a thread that sleeps, or of the rest of a stack that
 * the kernel has sent. Reading a process's memory can block for ever, so it runs in the reader. */
#pragma once

#include "abi/records.h"
#include "base/buffer.h"
#include "collector/reader/reader.h"

enum {
	RUNTIME_PROCESS_WORDS = 32
};

/* What a runtime's walks need to know about one process: its addresses and its layout. */
struct runtime_words {
	uint32_t count; /* 0 if the process does not have the runtime */
	uint64_t words[RUNTIME_PROCESS_WORDS];
};

struct reading;

/* Both have the meaning of their enum runtime_task. A step adds at least one frame and moves the
 * walk by one, and returns WALK_GOES_ON or how the walk ends. */
typedef void reading_thread_fn(struct reading *reading);
typedef enum walk_end reading_step_fn(struct reading *reading);

/* The bytes of the copy of a stack follow it. */
struct reading_request {
	reading_thread_fn *walk_thread; /* one of these two is set */
	reading_step_fn *step;
	struct runtime_words process;
	uint32_t process_id;
	struct walk walk;
	uint64_t thread_pointer;
	uint64_t code_start, code_end; /* steps go on while the walk is in this mapping */
	/* A thread that has run on has its stack only in the copy. A sleeper needs none. */
	bool is_sleeper;
	uint64_t copy_address, copy_bytes;
};

/* Its runtime_records follow it, each padded to words. */
struct reading_result {
	struct walk walk;
	uint32_t end; /* enum walk_end, after steps */
	uint32_t frame_count;
	__u64 frames[MAX_USER_FRAMES];
};

struct reading {
	const struct reading_request *request;
	struct reading_result result; /* a step moves its walk */
	pid_t pid;
	int error;
	struct buffer *output;
};

/* Does a struct reading_request, and puts out a struct reading_result. */
reader_inspect_fn reading_take;
/* Returns the record of @output after @previous, which is NULL at first, or NULL at the end. */
const struct runtime_record *reading_next_record(const struct buffer *output,
						 const struct runtime_record *previous);

/* For the runtimes. The first two return 0, or non-zero if the memory cannot be read. */
int reading_fetch(struct reading *reading, void *to, size_t size_bytes, uint64_t from);
int reading_stack_word(struct reading *reading, uint64_t address, __u64 *word);
void reading_add_frame(struct reading *reading, __u64 frame);
bool reading_has_frame(const struct reading *reading, __u64 frame);
/* Adds a record of @size_bytes, and returns it with its header set and the rest zeroes. It moves
 * when the next is added. */
void *reading_add_record(struct reading *reading, size_t size_bytes);
