/* The labels that a sample can carry. */
#pragma once

#include <stdint.h>

enum label_key {
	LABEL_PID,
	LABEL_TID,
	LABEL_CPU,
	LABEL_COMM,
	LABEL_THREAD,
	LABEL_EXE,
	LABEL_STATE,
	LABEL_COUNT,
};

/* A value is a number plus one, for pid, tid and cpu, or else the ID of a string in the profile.
 * So 0 means that the label is absent. */
struct label_set {
	uint32_t values[LABEL_COUNT];
};

#define LABEL_STATE_RUNNING "running"
#define LABEL_STATE_RUNNABLE "runnable"
#define LABEL_STATE_BLOCKED "blocked"
