/* Where each version of CPython keeps what a walk reads. */
#pragma once

#include <stdbool.h>

#include "runtimes/python/python_build.h"
#include "runtimes/python/python_walk.h"

struct python_release {
	uint8_t minor_version; /* 0 ends the table */
	bool is_free_threaded;
	struct python_offset {
		uint16_t field; /* enum python_field */
		uint16_t value;
		uint16_t debug_at; /* if not 0, where _Py_DebugOffsets has the value */
	} offsets[PYTHON_FIELDS];  /* the fields that it has */
};

/* In python_layouts.c, which is generated. */
extern const struct python_release python_releases[];

/* Returns false for a version that is not in the table, or whose own offsets make no sense. */
bool python_layout_for(const struct python_build *build, struct python_layout *layout);
