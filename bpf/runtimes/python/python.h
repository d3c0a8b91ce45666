/* The walk up the current thread's Python frames. */
#pragma once

#include "walk/trace.h"

/* In python.bpf.c: adds them to the stack of a trace whose native walk has yet to take a step.
 * @process_at is where the pool has its struct python_process, or 0 for a process that the daemon
 * has not published yet. */
int python_walk_thread(__u32 source, __u32 process_at);
