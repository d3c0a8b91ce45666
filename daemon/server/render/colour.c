#include "server/render/colour.h"

#include <glib.h>
#include <math.h>

const struct colour_pair colours_by_kind[FRAME_GENERATED + 1] = {
	[FRAME_NATIVE] = { 0xffb85c, 0x93c9f7 },
	[FRAME_KERNEL] = { 0xf5836b, 0x8f9ff0 },
	[FRAME_INTERPRETED] = { 0xb4d968, 0x74d6c4 },
	[FRAME_GENERATED] = { 0xf2dc5d, 0xcdaaf0 },
};

uint32_t colour_mix(uint32_t from, uint32_t to, double share)
{
	uint32_t mixed = 0;

	share = fmin(fmax(share, 0), 1);
	for (int shift = 0; shift < 24; shift += 8) {
		double level = (from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share;

		mixed |= (uint32_t)lround(level) << shift;
	}
	return mixed;
}

bool colour_is_by_kind(const struct frame *frame)
{
	return !frame->is_process && (*frame->name != '[' || *frame->module);
}

uint32_t colour_of_frame(const struct frame *frame, struct weight weight)
{
	if (!colour_is_by_kind(frame))
		return COLOUR_PLAIN;

	const struct colour_pair *pair = &colours_by_kind[frame->kind];

	return colour_mix(pair->running, pair->waiting,
			  (double)weight.waiting / (double)(weight.value ?: 1));
}

uint32_t colour_of_change(const struct noise *noise, struct weight weight)
{
	if (noise_explains(noise, weight))
		return COLOUR_UNCHANGED;

	int64_t change = weight.value - weight.base;
	int64_t greater = MAX(imaxabs(weight.value), imaxabs(weight.base));

	return colour_mix(COLOUR_UNCHANGED, change > 0 ? COLOUR_MORE : COLOUR_LESS,
			  (double)imaxabs(change) / (double)(greater ?: 1));
}
