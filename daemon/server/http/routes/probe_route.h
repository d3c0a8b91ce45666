/* From a request for type=event or type=calls to its capture. */
#pragma once

#include "server/http/routes/routes.h"

/* Returns the capture that @query names or starts, held, or else fills the reply. */
struct capture *probe_route_get_capture(const struct route_call *call, const struct query *query);
