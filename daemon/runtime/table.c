#include "runtime/runtime.h"

const struct runtime *const runtime_table[] = {
	NULL,
};
