/* Why a thread was blocked, and whether it was only waiting for work. reasons.rules and idle.rules
 * hold the knowledge. */
#pragma once

#include "abi/wait_facts.h"
#include "base/buffer.h"
#include "profile/profile.h"

struct explainer;

struct explanation {
	enum wait_reason reason;
	bool is_idle;
};

/* @rules_path names the user's own idle rules, or is NULL. Returns 0, or -errno with a message that
 * names the file and line in @problem. */
int explainer_new(const char *rules_path, struct explainer **out, struct buffer *problem);
void explainer_free(struct explainer *explainer);
DEFINE_CLEANUP(explainer)

/* @stack and @labels belong to @profile. */
struct explanation explainer_explain(struct explainer *explainer, const struct profile *profile,
				     uint32_t stack, const struct label_set *labels,
				     struct wait_facts facts);
