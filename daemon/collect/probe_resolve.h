/* From a window's tallies to a capture's samples. */
#pragma once

#include "collect/probe_feeds.h"

void probe_resolve(struct resolver *resolver, const struct window *window, struct probe_feed *feed);
