/* For tests of unwind tables: a file with its table, and a debugger that unwinds real threads. */
#pragma once

#include <sys/types.h>

#include "object/image.h"
#include "object/table_builder.h"
#include "object_fixture.h"

struct tabled_file {
	int fd;
	struct image image;
	struct unwind_table table;
};

/* @debug_path may be NULL. */
struct tabled_file *tabled_file_open(const char *path, const char *debug_path);
void tabled_file_free(struct tabled_file *file);
DEFINE_CLEANUP(tabled_file)

struct unwind_rule tabled_file_rule(const struct tabled_file *file, uint64_t address);
/* The address of @symbol, according to nm. */
uint64_t tabled_address_of(const char *path, const char *symbol);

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
