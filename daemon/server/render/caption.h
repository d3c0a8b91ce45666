/* The words around a report or a picture. The caller frees the strings, which are printable. */
#pragma once

#include "server/analysis/weight.h"
#include "server/render/amount.h"
#include "server/render/format.h"

/* Returns the weight of the whole profile, and of its base. */
struct weight caption_total(const struct rendering *rendering);
/* "+1.52 s", after NOISE_MARK if sampling explains it. */
struct amount caption_change(const struct rendering *rendering, struct weight weight,
			     const char *unit);
/* "Total cpu: 3.02 s in 299 samples", or with the change from the base. */
char *caption_title(const struct rendering *rendering);
/* "1.52 s (50.1%)" of @whole, or for a difference "1.00 s → 1.52 s (+520 ms, +52.0%)". */
char *caption_weight(const struct rendering *rendering, struct weight weight, struct weight whole);
/* The comments of the profile, as lines of @width. */
char *caption_comments(const struct rendering *rendering, size_t width);
