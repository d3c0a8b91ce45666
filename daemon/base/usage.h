/* What dwell's own processes cost. A process that is gone measures 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

uint64_t usage_cpu_ns(pid_t pid);
/* The CPU time of the children that this process has waited for. */
uint64_t usage_reaped_cpu_ns(void);
/* The proportional set size. */
uint64_t usage_memory_bytes(pid_t pid);
/* This process's, without the BPF maps and perf rings that it has mapped. How much of those is in
 * the proportional set depends on the kernel and on which pages have been touched. */
uint64_t usage_own_memory_bytes(void);
/* The part of that which is pages of the program and its libraries. */
uint64_t usage_own_file_bytes(void);
/* Whether the process is running or waiting for a CPU. */
bool usage_is_runnable(pid_t pid);
/* Returns the number after @label in a @file of /proc/@pid, or 0. */
uint64_t usage_read_number(pid_t pid, const char *file, const char *label);
