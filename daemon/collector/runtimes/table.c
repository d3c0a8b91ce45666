#include "collector/runtimes/jit/jit.h"
#include "collector/runtimes/python/python.h"

const struct runtime *const runtime_table[] = {
	&python_runtime,       &dotnet_runtime.runtime,    &jvm_runtime.runtime,
	&node_runtime.runtime, &other_jit_runtime.runtime, NULL,
};
