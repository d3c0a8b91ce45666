/* Checks what a worker says, since a file may have taken it over. naming_decode() checks names, and
 * the unwinder is safe on any table. */
#pragma once

#include "base/buffer.h"
#include "worker/worker.h"

/* Moves the report off the end of @reply. Returns the task's result, or -ENOEXEC for nonsense. */
int worker_reply_take_report(struct buffer *reply, struct worker_report *report);

/* Returns 0 or -ENOEXEC. */
int worker_reply_read_info(const struct buffer *output, struct object_info *info);
