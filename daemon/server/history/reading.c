#include "server/history/reading.h"

#include <sys/param.h>

#include "base/interrupt.h"
#include "base/memory.h"

void reading_begin(struct reading *reading, const struct selection *selection,
		   const struct period *period, size_t limit_bytes)
{
	*reading = (struct reading){ .selection = *selection,
				     .period = *period,
				     .limit_bytes = limit_bytes,
				     .sum.profile = profile_new() };
	reading->selection.parts = selection_parts(selection) & ~SELECT_THREADS;
}

void reading_restart(struct reading *reading)
{
	profile_free(reading->sum.profile);
	reading->sum =
		(struct segment){ profile_new(), .needed_labels = reading->sum.needed_labels };
	reading->magnitude = 0;
	reading->past = (struct profile_past){ 0 };
}

bool reading_wants_window(const struct reading *reading, uint64_t from_ns, uint64_t to_ns)
{
	const struct period *period = &reading->period;
	uint64_t middle_ns = from_ns + (to_ns - from_ns) / 2;

	return reading->is_exclusive ? period->from_ns <= middle_ns && middle_ns < period->to_ns
				     : period_overlaps(period, from_ns, to_ns);
}

static uint64_t bucket_of(const struct reading *reading, uint64_t start_unix_ns,
			  uint64_t duration_ns)
{
	return reading->step_ns ? (start_unix_ns + duration_ns / 2) / reading->step_ns : 0;
}

bool reading_continues(const struct reading *reading, uint64_t start_unix_ns, uint64_t duration_ns)
{
	return bucket_of(reading, start_unix_ns, duration_ns) == reading->bucket;
}

bool reading_has_room(struct reading *reading)
{
	reading->past.is_cut_short =
		reading->magnitude >= READING_MAX_YEARS * 365 * 86400ULL * NS_PER_S;
	return !reading->past.is_cut_short && !interrupt_is_requested();
}

static struct profile *take_sum(struct reading *reading)
{
	struct profile *sum = reading->sum.profile;

	profile_range(sum)->past = reading->past;
	profile_range(sum)->shed_labels &= ~reading->selection.dropped_labels;
	profile_range(sum)->past.aged_labels &= ~reading->selection.dropped_labels;
	reading->sum = (struct segment){ 0 };
	reading->magnitude = 0;
	reading->past = (struct profile_past){ 0 };
	return sum;
}

static void hand_out(struct reading *reading)
{
	scoped(profile) *sum = take_sum(reading);

	if (profile_get_range(sum)->duration_ns)
		reading->visit(reading->context, sum);
}

static void note_seam(struct profile_past *past, const struct profile_range *next)
{
	uint64_t end_ns = past->end_unix_ns, start_ns = next->start_unix_ns;

	if (end_ns && start_ns > end_ns + HEAD_SEAM_NS && past->gap_count++ < PROFILE_LISTED_GAPS)
		past->gaps[past->gap_count - 1] = (struct profile_gap){ end_ns, start_ns };
	if (start_ns + HEAD_SEAM_NS < end_ns)
		past->repeated_ns += MIN(end_ns - start_ns, next->duration_ns);
	past->end_unix_ns = MAX(end_ns, start_ns + next->duration_ns);
}

void reading_turn_to(struct reading *reading, const struct profile_range *range)
{
	if (reading_continues(reading, range->start_unix_ns, range->duration_ns))
		return;
	hand_out(reading);
	reading->sum.profile = profile_new();
	reading->bucket = bucket_of(reading, range->start_unix_ns, range->duration_ns);
}

void reading_cover(struct reading *reading, const struct profile_range *range)
{
	reading_turn_to(reading, range);

	struct profile_range *sum = profile_range(reading->sum.profile);
	struct profile_past *past = &reading->past;

	sum->start_unix_ns = sum->duration_ns ? MIN(sum->start_unix_ns, range->start_unix_ns)
					      : range->start_unix_ns;
	sum->duration_ns += range->duration_ns;
	sum->period_ns = MAX(sum->period_ns, range->period_ns);
	sum->sampled_below_ns = MAX(sum->sampled_below_ns, range->sampled_below_ns);
	sum->unlabelled_kinds |= range->unlabelled_kinds;
	note_seam(past, range);
	past->aged_labels |= range->past.aged_labels;
	past->has_aged_frames |= range->past.has_aged_frames;
	past->widest_window_ns = MAX(past->widest_window_ns, range->past.widest_window_ns);
}

void reading_note_loss(struct reading *reading, struct profile_loss loss)
{
	struct profile_past *past = &reading->past;

	past->damaged_count++;
	for (size_t i = 0; i < MIN(past->loss_count, PROFILE_LISTED_LOSSES); i++) {
		struct profile_loss *known = &past->losses[i];

		if (known->is_partial == loss.is_partial &&
		    head_is_seam(known->to_unix_ns, loss.from_unix_ns)) {
			known->to_unix_ns = loss.to_unix_ns;
			return;
		}
	}
	if (past->loss_count < PROFILE_LISTED_LOSSES)
		past->losses[past->loss_count] = loss;
	past->loss_count++;
}

static bool is_bare(const struct segment *sum)
{
	return !sum->rebuilds && !profile_count(sum->profile, PROFILE_LABEL_SETS) &&
	       !profile_get_range(sum->profile)->shed_stalls;
}

/* Shedding and rendering take up to twice the sum again, and two queries can run at once. */
size_t reading_limit_bytes(const struct reading *reading)
{
	size_t room_bytes = memory_room_bytes() + profile_size_bytes(reading->sum.profile);

	return MIN(reading->limit_bytes, MAX(room_bytes / 5, reading->limit_bytes / 8));
}

void reading_add(struct reading *reading, struct profile *part)
{
	struct segment *sum = &reading->sum;
	struct profile_range *lacks = profile_range(part);

	*lacks = (struct profile_range){ .shed_labels = lacks->shed_labels,
					 .has_shed_frames = lacks->has_shed_frames,
					 .shed_stalls = lacks->shed_stalls };
	if (is_bare(sum)) {
		/* The first part need not be copied. */
		struct profile *bare = sum->profile;

		sum->profile = part;
		part = bare;
	}
	segment_add(sum, part);
	profile_free(part);
	segments_shed(&(segment_list){ sum, 1, 0 }, reading_limit_bytes(reading));
}

struct profile *reading_end(struct reading *reading)
{
	if (!reading->visit)
		return take_sum(reading);
	hand_out(reading);
	return NULL;
}

bool reading_wants_stall(const struct reading *reading, const struct profile_stall *stall,
			 uint64_t unix_ns, uint64_t steady_ns)
{
	const struct period *period = &reading->period;
	/* A stall can be older than the steady clock's zero. */
	int64_t start_ns =
		(int64_t)(stall->start_unix_ns + (period->is_unix ? 0 : steady_ns - unix_ns));

	return stall->duration_ns >= reading->selection.min_stall_ns &&
	       period_overlaps(period, MAX(start_ns, 0), start_ns + stall->duration_ns);
}
