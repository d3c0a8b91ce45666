#include "base/interrupt.h"

#include <stddef.h>

#include "base/clock.h"

#define CHECK_INTERVAL_NS (2 * NS_PER_MS)

static _Thread_local struct interrupt {
	interrupt_check_fn *check;
	void *context;
	uint64_t next_check_ns;
	bool is_requested;
} current;

void interrupt_begin(interrupt_check_fn *check, void *context)
{
	current = (struct interrupt){ .check = check, .context = context };
}

bool interrupt_end(void)
{
	bool was_requested = current.is_requested;

	interrupt_begin(NULL, NULL);
	return was_requested;
}

bool interrupt_is_requested(void)
{
	if (!current.check || current.is_requested)
		return current.is_requested;

	uint64_t now_ns = clock_now_ns();

	if (now_ns >= current.next_check_ns) {
		current.next_check_ns = now_ns + CHECK_INTERVAL_NS;
		current.is_requested = current.check(current.context);
	}
	return current.is_requested;
}
