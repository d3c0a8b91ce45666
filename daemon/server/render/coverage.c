#include "server/render/coverage.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/clock.h"

/* A range that falls this much short of what was asked for is worth a sentence. A request may reuse
 * a cut that is two seconds old. */
#define SHORTFALL_NS (2500 * NS_PER_MS)
#define USUAL_WINDOW_NS (25 * NS_PER_S)

static void print_time(struct buffer *text, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	char date[32];
	struct tm parts;

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &parts));
	buffer_printf(text, "%s.%03uZ", date, (unsigned)(unix_ns % NS_PER_S / NS_PER_MS));
}

static char *describe_span(uint64_t from_unix_ns, uint64_t to_unix_ns)
{
	struct buffer text = { 0 };

	print_time(&text, from_unix_ns);
	buffer_printf(&text, " to ");
	print_time(&text, to_unix_ns);
	return text.data;
}

static double in_seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static void comment_on_gap(struct profile *profile, const char *where, uint64_t from_unix_ns,
			   uint64_t to_unix_ns)
{
	auto_free char *span = describe_span(from_unix_ns, to_unix_ns);

	profile_add_comment(profile, "Has a gap%s: no history from %s (%.3f s).", where, span,
			    in_seconds(to_unix_ns - from_unix_ns));
}

static void comment_on_gaps(struct profile *profile, const struct profile_range *range)
{
	const struct profile_past *past = &range->past;

	if (past->asked_to_unix_ns &&
	    past->asked_from_unix_ns + SHORTFALL_NS < range->start_unix_ns)
		comment_on_gap(profile, " at its start", past->asked_from_unix_ns,
			       range->start_unix_ns);
	for (size_t i = 0; i < MIN(past->gap_count, PROFILE_LISTED_GAPS); i++)
		comment_on_gap(profile, "", past->gaps[i].from_unix_ns, past->gaps[i].to_unix_ns);
	if (past->gap_count > PROFILE_LISTED_GAPS)
		profile_add_comment(profile, "Further gaps: %" PRIu64 ".",
				    past->gap_count - PROFILE_LISTED_GAPS);
	if (past->is_cut_short)
		profile_add_comment(
			profile,
			"Ends early, since its threads' time adds up to over a century; ask for a shorter range, or filter by idle=false or comm.");
	else if (past->end_unix_ns + SHORTFALL_NS < past->asked_to_unix_ns)
		comment_on_gap(profile, " at its end", past->end_unix_ns, past->asked_to_unix_ns);
}

static void comment_on_damage(struct profile *profile, const struct profile_past *past)
{
	for (size_t i = 0; i < MIN(past->loss_count, PROFILE_LISTED_LOSSES); i++) {
		const struct profile_loss *loss = &past->losses[i];
		auto_free char *span = describe_span(loss->from_unix_ns, loss->to_unix_ns);

		if (loss->is_partial)
			profile_add_comment(profile,
					    "The stored history was damaged: from %s, some threads "
					    "that slept throughout lack their stacks and IDs. "
					    "Totals are unchanged.",
					    span);
		else
			profile_add_comment(profile,
					    "The stored history was damaged: %s is missing.", span);
	}
	if (past->loss_count > PROFILE_LISTED_LOSSES)
		profile_add_comment(profile, "Further damaged stretches: %" PRIu64 ".",
				    past->loss_count - PROFILE_LISTED_LOSSES);
	if (past->damaged_count && !past->loss_count)
		profile_add_comment(profile, "Part of the stored history is damaged, so this range "
					     "may lack some of its weight.");
}

void coverage_comment_on_time(struct profile *profile)
{
	const struct profile_range *range = profile_get_range(profile);
	const struct profile_past *past = &range->past;
	bool is_empty = !range->duration_ns && past->asked_to_unix_ns;
	auto_free char *span =
		is_empty ? describe_span(past->asked_from_unix_ns, past->asked_to_unix_ns)
			 : describe_span(range->start_unix_ns,
					 past->gap_count || past->repeated_ns
						 ? past->end_unix_ns
						 : range->start_unix_ns + range->duration_ns);

	if (is_empty) {
		profile_add_comment(profile, "Covers nothing: there is no history from %s.", span);
	} else {
		profile_add_comment(profile, "Covers %s (%.3f s).", span,
				    in_seconds(range->duration_ns));
		comment_on_gaps(profile, range);
	}
	if (past->repeated_ns)
		profile_add_comment(profile,
				    "The clock was set back in this range, and the windows from "
				    "before and after that are all included.");
	comment_on_damage(profile, past);
	if (past->is_store_unreadable)
		profile_add_comment(profile,
				    "Part of the stored history cannot be read at present, so "
				    "this range may lack some of its weight.");
	if (past->is_store_failing)
		profile_add_comment(profile,
				    "History cannot be written to disk, and is kept in memory "
				    "only; dwell's log says why.");
}

/* Returns a list of what is lost, or NULL. */
static char *describe_loss(uint32_t labels, const char *frames)
{
	struct buffer lost = { 0 };

	for (int key = 0; key < LABEL_COUNT; key++)
		if (labels & LABEL_BIT(key))
			buffer_printf(&lost, "%s%s", lost.size ? ", " : "the labels ",
				      label_table[key].name);
	if (frames)
		buffer_printf(&lost, "%s%s", lost.size ? " and " : "", frames);
	return lost.data;
}

static const char *consequence(uint32_t lost_labels, const struct selection *selection)
{
	return lost_labels & selection_filtered_labels(selection)
		       ? "The filters could not see those labels there."
		       : "Totals are unchanged.";
}

void coverage_comment_on_detail(struct profile *profile, const struct selection *selection)
{
	const struct profile_range *range = profile_get_range(profile);
	const struct profile_past *past = &range->past;
	auto_free char *shed = describe_loss(
		range->shed_labels, range->has_shed_frames ? "the leaf ends of stacks" : NULL);
	auto_free char *aged = describe_loss(
		past->aged_labels,
		past->has_aged_frames ? "the lines and leaf ends of light stacks" : NULL);

	if (shed)
		profile_add_comment(
			profile,
			"To stay within --max-memory, some or all of this range lost %s. %s "
			"Ask for fewer seconds, or raise the limit.",
			shed, consequence(range->shed_labels, selection));
	if (range->unlabelled_kinds & 1U << selection->type->kind &&
	    selection_filtered_labels(selection) & ~LABEL_BIT(LABEL_STATE))
		profile_add_comment(
			profile,
			"Some weight in this range is under %s with no label but state, so "
			"the filters could not see it. Without filters a profile says why.",
			PROFILE_LOST);
	if (aged)
		profile_add_comment(
			profile, "To stay within --max-disk, some or all of this range lost %s. %s",
			aged, consequence(past->aged_labels, selection));
	if (past->widest_window_ns > USUAL_WINDOW_NS)
		profile_add_comment(profile, "Older windows have been joined, up to %.0f s each.",
				    in_seconds(past->widest_window_ns));
}
