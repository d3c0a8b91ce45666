/* The pieces of the sentences with which a query is refused or commented. */
#pragma once

#include "base/array.h"
#include "base/problem.h"

/* How much of a user's text a sentence repeats. */
#define QUOTED "\"%.64s\""

/* Words that are printed as "a, b or c". All zeroes is none. */
struct words {
	ARRAY(const char *) list;
};

/* Puts @prefix before each, and leaves @words empty. */
void words_print(struct words *words, const char *prefix, struct buffer *text);
