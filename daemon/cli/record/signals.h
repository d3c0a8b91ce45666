/* The signals that reach `dwell record`. None that can be caught may end it before it has saved
 * its profile. */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>

/* Blocks those that would end the process. If it @has_command, it also blocks those that are the
 * command's to feel. Helpers and threads inherit the mask, so a signal to the whole group spares
 * them. Returns a descriptor for signals_read(), or -errno. */
int signals_watch(bool has_command);
/* Takes the next signal that did not come from dwell's own doing. Returns false if there is none.
 */
bool signals_read(int fd, struct signalfd_siginfo *received);

/* Whether the signal @number asks dwell to end. One that nohup has had ignored does not. */
bool signals_is_fatal(int number);
/* Whether it is one of those that suspend a job. */
bool signals_is_stop(int number);
