/* What a reader of profiles knows about each runtime, with no collector at hand: so it serves
 * stored history too. Each defines its NAME_note in profile/runtimes/NAME. Constant, and for any
 * thread. */
#pragma once

enum advice_case {
	ADVISE_UNNAMED,   /* the stack has frames of the runtime, and none has a name */
	ADVISE_TRUNCATED, /* its walk ended at a frame of the runtime */
	ADVISE_NATIVE, /* it has the runtime's interpreter_function, but no frame of the runtime */
	ADVICE_CASES,
};

struct runtime_note {
	const char *runtime; /* as in struct profile_location */
	/* In the store, a frame of this module has this runtime unless it says otherwise. That is
	 * part of the format, so it never changes. May be NULL. */
	const char *module;
	const char *interpreter_function; /* may be NULL */
	/* Each completes "12.00% of the weight ", or is NULL. */
	const char *advice[ADVICE_CASES];
};

/* Ends with NULL. */
extern const struct runtime_note *const runtime_notes[];

/* Returns the runtime that goes without saying for a stored frame of @module, or "". */
const char *runtime_notes_implied_by(const char *module);
