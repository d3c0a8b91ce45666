/* Runs captures. Each has a thread, since parsing a file, attaching and detaching can all wait.
 * Thread-safe. */
#pragma once

#include "collector/probe/capture_run.h"
#include "link/stats.h"

struct prober;

/* @tell gets each change of a capture's state, with @context. */
struct prober *prober_new(const struct capture_means *means, capture_news_fn *tell, void *context)
	__attribute__((returns_nonnull));
/* Abandons all captures and waits for them, which needs the collector's thread. */
void prober_free(struct prober *prober);

struct probing *prober_as_probing(struct prober *prober);
void prober_get_stats(struct prober *prober, struct captures_stats *stats);
