#include "profile/runtime_notes.h"

#include <string.h>

const struct runtime_note runtime_notes[] = {
	{
		.runtime = "cpython",
		.module = "[python]",
		.interpreter_function = "_PyEval_EvalFrameDefault",
		.advice[ADVISE_UNNAMED] =
			"has a Python frame whose name was swapped out or found no room.",
		.advice[ADVISE_NATIVE] =
			"is in Python but has native frames only: dwell reads CPython 3.9 to 3.14, and can miss the first samples of a process.",
	},
	{
		.runtime = "dotnet",
		.module = "[dotnet]",
		.advice[ADVISE_UNNAMED] =
			"has .NET frames without names: start the program with DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2 in its environment.",
	},
	{
		.runtime = "jvm",
		.module = "[jvm]",
		.advice[ADVISE_UNNAMED] =
			"has Java frames without names: they need dwell's --jvm-attach, Java 16 or later with -XX:+PreserveFramePointer, and a JVM that lives until dwell next asks it.",
		.advice[ADVISE_TRUNCATED] =
			"has stacks that end in Java code: start java with -XX:+PreserveFramePointer, which JAVA_TOOL_OPTIONS also takes.",
	},
	{
		.runtime = "v8js",
		.module = "[node]",
		.advice[ADVISE_UNNAMED] =
			"has JavaScript frames without names: start node with --perf-basic-prof --interpreted-frames-native-stack, which NODE_OPTIONS also takes.",
	},
	{
		/* The code of any other JIT compiler. */
		.runtime = "native",
		.module = "[jit]",
		.advice[ADVISE_UNNAMED] =
			"has generated code without names: have the program write a perf map (/tmp/perf-PID.map) or a jitdump.",
	},
	{ 0 },
};

const char *runtime_notes_implied_by(const char *module)
{
	for (const struct runtime_note *note = runtime_notes; note->runtime; note++)
		if (note->module && strcmp(note->module, module) == 0)
			return note->runtime;
	return "";
}
