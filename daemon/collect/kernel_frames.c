#include "collect/kernel_frames.h"

#include <fnmatch.h>
#include <string.h>

/* Where a wait's stack begins; what lies below is the resume hook. */
static const char *const scheduler[] = { "__schedule", "schedule_tail", NULL };
/* A CPU sample can land in one of dwell's programs, or in the calls that lead there. */
static const char *const profiler[] = { "bpf_prog_*_dwell_*", NULL };
static const char *const tracing[] = { "bpf_trace_run*", "__bpf_trace_*", "__traceiter_*", NULL };
/* The frame above these was interrupted: its address is not a return address. */
static const char *const interrupt_entries[] = { "asm_*", "el1h_64_*", NULL };

static bool is_one_of(const struct kallsyms *kallsyms, uint64_t address,
		      const char *const *patterns)
{
	struct kernel_symbol symbol;

	if (!kallsyms_find(kallsyms, address, &symbol))
		return false;
	for (; *patterns; patterns++)
		if (**patterns == *symbol.name && fnmatch(*patterns, symbol.name, 0) == 0)
			return true;
	return false;
}

/* A tail call can leave nothing of the resume hook but the tracing code below the scheduler. */
static bool is_profiler(const struct kallsyms *kallsyms, const uint64_t *addresses, size_t index,
			size_t count)
{
	return is_one_of(kallsyms, addresses[index], profiler) ||
	       (index + 1 < count && is_one_of(kallsyms, addresses[index], tracing) &&
		is_one_of(kallsyms, addresses[index + 1], scheduler));
}

static size_t count_foreign(const struct kallsyms *kallsyms, const uint64_t *addresses,
			    size_t count, bool is_wait)
{
	size_t foreign = count;

	if (is_wait) {
		for (size_t i = 0; i < count; i++)
			if (is_one_of(kallsyms, addresses[i], scheduler))
				return i;
		return 0;
	}
	while (foreign && !is_profiler(kallsyms, addresses, foreign - 1, count))
		foreign--;
	while (foreign && foreign < count && is_one_of(kallsyms, addresses[foreign], tracing))
		foreign++;
	return foreign;
}

size_t kernel_frames_select(const struct kallsyms *kallsyms, const __u64 *frames, size_t count,
			    bool is_wait, uint64_t addresses[MAX_KERNEL_FRAMES])
{
	for (size_t i = 0; i < count; i++)
		addresses[i] = frames[i] -
			       (i && !is_one_of(kallsyms, addresses[i - 1], interrupt_entries));

	size_t foreign = count_foreign(kallsyms, addresses, count, is_wait);

	memmove(addresses, addresses + foreign, (count - foreign) * sizeof(*addresses));
	return count - foreign;
}
