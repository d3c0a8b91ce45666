/* Logs what one target answers: each new kind of failure, and then every five minutes. */
#pragma once

#include "server/push/courier.h"

/* All but @target starts as zeroes. */
struct push_log {
	const char *target;
	long status;
	uint64_t logged_ns;
	bool has_logged_failure; /* and no recovery since */
	bool has_logged_unwanted;
};

void push_log_answer(struct push_log *log, const struct courier_receipt *receipt, uint64_t now_ns);
/* Says that pushing works again, if a failure was logged. */
void push_log_recovery(struct push_log *log);
