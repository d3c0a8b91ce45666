#include "server/push/push_log.h"

#include "base/clock.h"
#include "base/log.h"

#define LOG_INTERVAL_NS (300 * NS_PER_S)

static const char *const outcomes[] = {
	[PUSH_ACCEPTED] = "",
	[PUSH_TRY_AGAIN] = "; will try again",
	[PUSH_REJECTED] = "; that is dropped",
	[PUSH_UNWANTED] = "; it keeps only CPU profiles, and --otlp-no-waits spares it the rest",
	[PUSH_TURNED_AWAY] = "; that is dropped",
};

void push_log_answer(struct push_log *log, const struct courier_receipt *receipt, uint64_t now_ns)
{
	if (!receipt->remark.size)
		return;
	if (receipt->verdict == PUSH_UNWANTED) {
		if (log->has_logged_unwanted)
			return;
		log->has_logged_unwanted = true;
	} else {
		if (log->logged_ns && receipt->status == log->status &&
		    now_ns <= log->logged_ns + LOG_INTERVAL_NS)
			return;
		log->status = receipt->status;
		log->logged_ns = now_ns;
		log->has_logged_failure |= receipt->verdict != PUSH_ACCEPTED;
	}
	log_warning("pushing to %s: %s%s", log->target, receipt->remark.data,
		    outcomes[receipt->verdict]);
}

void push_log_recovery(struct push_log *log)
{
	if (log->has_logged_failure)
		log_info("pushing to %s works again", log->target);
	log->has_logged_failure = false;
}
