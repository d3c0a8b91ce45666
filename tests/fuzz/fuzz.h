/* What the libFuzzer targets share. Each defines fuzz_seed() and fuzz_run(). */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cursor.h"

/* Gives the first inputs to fuzz_add_seed(). It runs in the build directory. */
void fuzz_seed(void);
void fuzz_run(struct cursor input);

/* libFuzzer's own mutations, for a target that has others too. Returns the new size. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

void fuzz_add_seed(const struct buffer *seed);
/* Adds each file that matches the glob @pattern. */
void fuzz_add_files(const char *pattern);

void fuzz_fail(const char *file, int line, const char *claim) __attribute__((noreturn));
#define require(claim) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))

/* An input of several parts has a separator after each, so that one can grow without harm to the
 * others. Past the last there are empty ones. */
void fuzz_put_part(struct buffer *seed, const void *data, size_t size);
struct cursor fuzz_take_part(struct cursor *input);

/* Returns @bytes with a NUL after them. The caller frees it. */
char *fuzz_text(struct cursor bytes);
/* Return the same file in memory at each call, which then holds @bytes. */
int fuzz_file(struct cursor bytes);
const char *fuzz_path(struct cursor bytes);

/* Whether @text is UTF-8 without control characters. */
bool fuzz_is_printable(const char *text);

static inline struct cursor fuzz_bytes(const struct buffer *buffer)
{
	return (struct cursor){ .at = (const uint8_t *)buffer->data, .left = buffer->size };
}
