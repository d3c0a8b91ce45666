#include "profile/runtime_notes.h"

const struct runtime_note jvm_note = {
	.runtime = "jvm",
	.module = "[jvm]",
	.advice[ADVISE_UNNAMED] =
		"has Java frames without names: they need dwell's --jvm-attach, Java 16 or later with -XX:+PreserveFramePointer, and a JVM that lives until dwell next asks it.",
	.advice[ADVISE_TRUNCATED] =
		"has stacks that end in Java code: start java with -XX:+PreserveFramePointer, which JAVA_TOOL_OPTIONS also takes.",
};
