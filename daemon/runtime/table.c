#include "runtime/jit.h"

const struct runtime *const runtime_table[] = {
	&dotnet_runtime.runtime,
	&jvm_runtime.runtime,
	&node_runtime.runtime,
	&other_jit_runtime.runtime,
	NULL,
};
