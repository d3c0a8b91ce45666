/* The colours of frames in pictures, as 0xRRGGBB. All are light enough for black text. */
#pragma once

#include "server/analysis/frames.h"
#include "server/analysis/noise.h"

enum {
	COLOUR_PLAIN = 0xd9dce1, /* processes and gaps */
	COLOUR_UNCHANGED = 0xeceef1,
	COLOUR_MORE = 0xf4715f,
	COLOUR_LESS = 0x5fa2ee,
	COLOUR_WHITE = 0xffffff,
};

struct colour_pair {
	uint32_t running, waiting;
};

extern const struct colour_pair colours_by_kind[FRAME_GENERATED + 1];

/* Returns the colour that is @share of the way from one to the other. */
uint32_t colour_mix(uint32_t from, uint32_t to, double share);
/* Whether @frame is code, rather than a process or a gap. */
bool colour_is_by_kind(const struct frame *frame);
/* By its kind, and by how much of @weight is waiting. */
uint32_t colour_of_frame(const struct frame *frame, struct weight weight);
/* By how much of itself @weight gained or lost. */
uint32_t colour_of_change(const struct noise *noise, struct weight weight);
