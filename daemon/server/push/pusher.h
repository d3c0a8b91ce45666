/* Pushes the history to each target, on a thread for each. Nothing else ever waits for them. */
#pragma once

#include "server/push/sender.h"

struct push_settings {
	struct push_address addresses[PUSH_TARGETS]; /* one without a URL is not in use */
	uint64_t max_age_ns;
	uint32_t extra_labels; /* LABEL_BIT()s */
	bool omits_waits[PUSH_TARGETS];
};

/* Returns 0, or -EINVAL with a sentence in @problem. */
int push_settings_check(const struct push_settings *settings, struct buffer *problem);
/* Reads the credentials and certificates. Logs a failure, and returns 0 or -errno. */
int push_settings_check_files(const struct push_settings *settings);

struct pusher;

/* Nothing after @start_ns, by the steady clock, has been pushed before. With no target it starts no
 * thread and loads no library.
 * Logs a failure. Returns 0 or -errno. */
int pusher_new(const struct push_settings *settings, struct history *history, const char *data_dir,
	       uint64_t start_ns, struct pusher **out);
/* Takes a moment to send the newest windows. Takes NULL. */
void pusher_free(struct pusher *pusher);
DEFINE_CLEANUP(pusher)

/* Fills the items of the targets in use. Never waits. Takes NULL. */
void pusher_get_stats(struct pusher *pusher, struct push_stats stats[PUSH_TARGETS]);
