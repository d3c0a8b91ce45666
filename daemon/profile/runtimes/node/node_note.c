#include "profile/runtime_notes.h"

const struct runtime_note node_note = {
	.runtime = "v8js",
	.module = "[node]",
	.advice[ADVISE_UNNAMED] =
		"has JavaScript frames without names: start node with --perf-basic-prof --interpreted-frames-native-stack, which NODE_OPTIONS also takes.",
};
