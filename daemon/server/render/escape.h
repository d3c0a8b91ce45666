/* Any bytes, written so that they stay text: in a syntax, and in the terminal that shows it. */
#pragma once

#include "base/buffer.h"

enum syntax {
	SYNTAX_XML,  /* in an element, or between the quotes of an attribute */
	SYNTAX_JSON, /* between the quotes of a string */
	SYNTAX_DOT,  /* between the quotes of a label */
	SYNTAX_CSV,  /* between the quotes of a field */
};

void escape_append(struct buffer *out, enum syntax syntax, const char *text);
