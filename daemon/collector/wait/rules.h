/* A list of rules, one to a line: a verdict, and then the conditions that must all hold. */
#pragma once

#include "collector/wait/condition.h"

enum {
	RULES_MAX_BYTES = 256 << 10,
	RULES_ANY_VERDICT = -1,
};

struct rule {
	int verdict;
	ARRAY(struct condition *) conditions;
};

typedef ARRAY(struct rule) rule_list;

/* Appends the rules in @text. A verdict is an index of @verdicts, which end with NULL. Returns 0,
 * or -EINVAL with "LINE: what is wrong" in @problem. */
int rules_parse(rule_list *rules, const char *text, const char *const *verdicts,
		struct buffer *problem);
/* Returns the verdict of the first rule that matches, or -ENOENT. Tries only the rules that give
 * @verdict, unless that is RULES_ANY_VERDICT. */
int rules_judge(const rule_list *rules, const struct site *site, int verdict);
void rules_clear(rule_list *rules);
