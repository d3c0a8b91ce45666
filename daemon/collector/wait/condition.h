/* One test of a wait site, such as frames=main;serve|handle or comm!=postgres. */
#pragma once

#include "base/buffer.h"
#include "collector/wait/site.h"

struct condition;

/* Returns 0, or -EINVAL with what is wrong in @problem. */
int condition_parse(const char *text, struct condition **out, struct buffer *problem);
void condition_free(struct condition *condition);
DEFINE_CLEANUP(condition)

bool condition_holds(const struct condition *condition, const struct site *site);
