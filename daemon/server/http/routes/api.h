/* The routes behind the web page, under /api/v1/. docs/web.md describes their replies. */
#pragma once

#include "server/http/routes/routes.h"

extern const struct query_kind api_kind_profile, api_kind_labels, api_kind_timeline;

replier_answer_fn api_answer_profile, api_answer_labels, api_answer_timeline;

/* What this daemon is, and the types, formats and labels that it knows. Never waits. */
void api_answer_about(const struct route_call *call);
