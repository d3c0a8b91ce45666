/* Puts a stack's Python frames in their places among its native ones.
 *
 * Each native frame of the interpreter's evaluator runs one group of Python frames, which take its
 * place. What else the interpreter has between two Python frames only passes the call on, and is
 * left out, as in a traceback. */
#pragma once

#include <stdint.h>

#include "runtimes/python/python_walk.h"

/* What a native frame is to Python. */
enum python_role {
	PYTHON_ROLE_NONE,
	PYTHON_ROLE_INTERPRETER,
	PYTHON_ROLE_EVALUATOR,        /* its group ends with PYTHON_ENTRY */
	PYTHON_ROLE_SINGLE_EVALUATOR, /* before 3.11, each frame is a group */
	/* A greenlet's native stack goes on into its creator's, and its Python frames do not. */
	PYTHON_ROLE_GREENLET,
};

/* Rewrites @stack, whose frames have the @roles at the same index. It may cut the stack short. Of
 * the frames that stand for no code, only PYTHON_AT_GIL remains, as the innermost user frame. */
void python_weave(struct stack *stack, const uint8_t *roles);
