/* Brings the history to one target, a step of about ten seconds at a time: the newest step first,
 * and then what is owed from the oldest on.
 *
 * A step that the server has taken nothing of stays in the history, so an outage costs no memory.
 * The rest of one that it has partly taken is held as requests, and tried again between the others
 * until it is too old.
 *
 * One thread calls it, with the steady clock's time. */
#pragma once

#include "server/push/courier.h"

struct history;

/* Any thread may read them. */
struct push_stats {
	uint64_t requests, retries, rejected;
	uint64_t sent_bytes, plain_bytes;
	uint64_t delivered_ns, dropped_ns, skipped_ns, backlog_ns;
	uint64_t is_failing, accepted_unix_ns;
};

struct sender_options {
	const struct protocol *protocol;
	struct courier *courier;
	struct history *history;
	const char *data_dir;
	uint64_t start_ns; /* of this run */
	uint64_t max_age_ns;
	uint32_t extra_labels; /* LABEL_BIT()s, besides those that are always sent */
	bool omits_waits;
};

struct sender;

/* Goes on from the cursor in the data directory, or else from the start of this run. */
struct sender *sender_new(const struct sender_options *options);
void sender_free(struct sender *sender);
DEFINE_CLEANUP(sender)

/* Makes at most one round of requests. Returns how long to wait before the next call. */
uint64_t sender_work(struct sender *sender, uint64_t now_ns);
/* Sends the newest windows, also of a slot that is open, unless the target is failing. Then it
 * saves what it holds for the next run, so it is the last call that sends. */
void sender_flush(struct sender *sender, uint64_t now_ns);

void sender_get_stats(struct sender *sender, struct push_stats *stats);
