#include "cli/supervisor.h"

#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"

enum {
	SIGNS_PER_TIMEOUT = 4
};

void supervisor_ready(struct supervisor *supervisor, const char *address)
{
	uint64_t timeout_us;

	if (sd_watchdog_enabled(0, &timeout_us) > 0)
		supervisor->interval_ns = timeout_us * NS_PER_US / SIGNS_PER_TIMEOUT;
	supervisor->address = address;
	sd_notifyf(0, "READY=1\nSTATUS=Listening on %s", address);
}

uint64_t supervisor_report(struct supervisor *supervisor, const char *trouble)
{
	if (!supervisor->interval_ns)
		return UINT64_MAX;
	if (trouble && trouble != supervisor->trouble)
		log_warning("%s; systemd will restart dwell if that lasts", trouble);
	supervisor->trouble = trouble;
	if (trouble)
		sd_notifyf(0, "STATUS=Stalled: %s", trouble);
	else
		sd_notifyf(0, "WATCHDOG=1\nSTATUS=Listening on %s", supervisor->address);
	return clock_now_ns() + supervisor->interval_ns;
}

void supervisor_stopping(void)
{
	sd_notify(0, "STOPPING=1");
}
