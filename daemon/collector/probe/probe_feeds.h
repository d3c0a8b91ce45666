/* The collector's side of captures: their tallies are drained with the counts, wait in the windows
 * for their stacks and names, and then go to the capture's own profile, not to the history. */
#pragma once

#include <pthread.h>

#include "collector/probe/probe_programs.h"
#include "collector/resolve/resolve.h"
#include "collector/walk/userspace_walks.h"

struct probe_feed {
	/* Set by the capture; the rest starts as zeroes. */
	struct probe_programs *programs;
	const struct targets *targets;
	struct profile *profile; /* the collector's, until the feed has finished */
	size_t limit_bytes;      /* past which the profile loses detail */

	bool is_ended, is_abandoned, is_flipped, is_finished;
	uint64_t last_flip_ns; /* that of the cut which brought its last tallies */
	uint64_t drained_tallies;
	struct map stacks; /* by hash; held while calls under them are open */
};

struct probe_feeds {
	struct stacks *stacks;
	struct processes *processes;
	const struct announced *announced;

	pthread_mutex_t lock;
	pthread_cond_t finished;
	ARRAY(struct probe_feed *) list;
};

/* For a capture's thread. */

void probe_feeds_add(struct probe_feeds *feeds, struct probe_feed *feed);
/* Call once its programs are off. Waits until the profile is whole, or unless @wants_profile only
 * until the collector has let go of the feed. */
void probe_feeds_finish(struct probe_feeds *feeds, struct probe_feed *feed, bool wants_profile);

/* For the collector's. */

/* Takes over the hold on the @walk of a NOTE_PROBE. */
void probe_feeds_take_walk(struct probe_feeds *feeds, const struct snapshot_record *record,
			   struct userspace_walk *walk);
/* These two go before and after programs_flip(). @cut_ns is the flipped_ns of the window that the
 * flip closes, or 0. */
void probe_feeds_flip(struct probe_feeds *feeds, uint64_t cut_ns);
void probe_feeds_drain(struct probe_feeds *feeds, struct window *window);
/* Gives each capture its part of a window whose names are known. */
void probe_feeds_resolve(struct probe_feeds *feeds, struct resolver *resolver,
			 const struct window *window);

enum probe_need {
	PROBES_NEED_DRAIN = 1 << 0,
	PROBES_NEED_CUT = 1 << 1,
	PROBES_NEED_TIDY = 1 << 2, /* again, soon */
};

/* Lets go of abandoned feeds, and returns what the others need. */
unsigned probe_feeds_tidy(struct probe_feeds *feeds);
