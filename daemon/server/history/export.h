/* From a dictionary into a profile. Only what is asked for is copied, and that once. */
#pragma once

#include "profile/profile.h"
#include "server/store/entries.h"

struct export
{
	struct names *names;
	struct profile *profile;
	uint32_t dropped_labels;
	/* For each ID of the dictionary, the one in the profile, or 0 until it is needed. */
	uint32_t *ids[NAMES_TABLES];
	ARRAY(struct profile_line) lines;

	/* Unless it is NULL: the profile's stacks that came from any dictionary, by their digests.
	 * A stack that many chapters have is then copied only from the first. */
	struct map *known_stacks;
	uint64_t *digests[NAMES_TABLES]; /* by ID, or 0 until it is needed */
};

#define EXPORT_NO_STACKS MAP_OF(uint64_t, uint32_t)

/* @export starts as its first three fields, and the dictionary must not grow meanwhile. */
void export_clear(struct export *export);

/* Returns the labels with that ID, and those in @key but its site. */
struct label_set export_labels(struct export *export, uint32_t labels, const struct entry_key *key);
/* Returns the ID of the stack of @key, or 0, and that of its labels in @labels. */
uint32_t export_key(struct export *export, const struct entry_key *key, uint32_t *labels);
uint32_t export_lost_stack(struct export *export);
