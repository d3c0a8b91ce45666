/* From a window's tallies to a capture's samples. */
#pragma once

#include "collector/probe/probe_feeds.h"

void probe_resolve(struct resolver *resolver, const struct window *window, struct probe_feed *feed);
