/* Profiles for tests, written as text or drawn from random(). */
#pragma once

#include "profile/selection.h"
#include "unit.h"

/* @stack is "root leaf", where a frame is NAME, or NAME@MODULE, or ?NAME@MODULE if it has no
 * symbol, or ??NAME@MODULE if none could be read. @labels is "key=value key=value". The sample
 * counts 1. */
void sample_add(struct profile *profile, const char *stack, const char *labels, int64_t weight);
/* Returns @count samples of a few programs, with many different threads and stacks. */
struct profile *sample_random_profile(size_t count);

/* Returns the weight of the samples with that label, or of all if @value is NULL. */
int64_t sample_weight(const struct profile *profile, enum label_key key, const char *value);
/* Returns a label's value as text, or "". It holds until the next call. */
const char *sample_label(const struct profile *profile, const struct profile_sample *sample,
			 enum label_key key);
/* The caller frees these. Comments come one to a line. */
char *sample_folded(const struct profile *profile);
char *sample_comments(const struct profile *profile);
