/* A debugger that unwinds real threads by their files' tables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct traced_frame {
	uint64_t pc;
	const char *path;
	uint64_t offset; /* in that file, and inside the call for a caller */
};

struct traced_stop {
	pid_t tid;
	int signal;
	uint64_t sp, top_word;
	struct traced_frame frames[256]; /* leaf first */
	size_t count;
	bool is_whole; /* it reaches a root by tables alone */
};

/* Returns the signal to deliver. */
typedef int trace_callback(const struct traced_stop *stop, void *context);

/* Runs @program, which must succeed, with its output in the file "output". Unwinds each thread at
 * each signal, and after each instruction if @is_stepping. */
void trace_program(const char *program, bool is_stepping, trace_callback *callback, void *context);
