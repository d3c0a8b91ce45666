/* What a server's answer to a push means. */
#pragma once

#include "server/push/protocol.h"

enum push_verdict {
	PUSH_ACCEPTED,
	PUSH_TRY_AGAIN,
	PUSH_REJECTED,    /* in whole or in part, for what is in it */
	PUSH_UNWANTED,    /* the server keeps no waits, so nothing that it could show is lost */
	PUSH_TURNED_AWAY, /* for who sent it or where, so the next will fare no better */
};

/* Appends what there is to say about it to @remark. */
enum push_verdict answer_judge(const struct protocol *protocol, long status,
			       const struct buffer *reply, struct buffer *remark);
