/* The stack bytes that a walk holds, charged to an account. While many walks wait for a table they
 * are compressed: a stack is mostly zeroes and similar addresses. */
#pragma once

#include "object/unwinder.h"

struct held_copy {
	size_t *account_bytes;
	struct stack_copy copy;
	size_t unpacked_size; /* 0 unless the bytes are compressed */
};

/* Frees what it held, and takes the bytes of @copy, which are from malloc(). */
void held_copy_set(struct held_copy *held, struct stack_copy copy);
void held_copy_clear(struct held_copy *held);
void held_copy_pack(struct held_copy *held);
/* Returns the bytes as they were set. */
const struct stack_copy *held_copy_get(struct held_copy *held);
