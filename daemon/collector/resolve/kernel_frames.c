#include "collector/resolve/kernel_frames.h"

#include <fnmatch.h>
#include <string.h>

#include "profile/profile.h"

/* Where a wait's stack begins; what lies below is the resume hook. */
static const char *const switchers[] = { "__schedule", "schedule_tail", NULL };
/* A CPU sample can land in one of dwell's programs, or in the calls that lead there. */
static const char *const profiler[] = { "bpf_prog_*_dwell_*", NULL };
static const char *const tracing[] = { "bpf_trace_run*", "__bpf_trace_*", "__traceiter_*", NULL };
/* The frame above these was interrupted: its address is not a return address. */
static const char *const interrupt_entries[] = { "asm_*", "el1h_64_*", NULL };

static const char *const wakers[] = { "try_to_wake_up*", NULL };

/* From a wake-up toward the root, the first of these frames tells whose it is. The first
 * CONTEXT_SPANS of each list are also looked for in the kernel. Network softirqs are not among
 * them: over loopback they are the sender's work. */
static const char *const interrupt_context[] = {
#ifdef __aarch64__
	"el1_interrupt",     "el0_interrupt",
#else
	"asm_sysvec_*",      "asm_common_interrupt",
	"fred_extint",       "fred_sysvec_*",
#endif
	"run_timer_softirq", "hrtimer_run_softirq", "blk_done_softirq",
	"tasklet_*action*",  "rcu_core*",           NULL
};
/* What a thread does for itself on its way back from an interrupt. */
static const char *const thread_context[] = { "get_signal", "task_work_run", NULL };
static const char *const timers[] = { "hrtimer_interrupt",
				      "hrtimer_wakeup",
				      "__hrtimer_run_queues",
				      "*timer_softirq",
				      "hrtimer_run_softirq",
				      "process_timeout",
				      NULL };

static bool is_one_of(const struct kallsyms *kallsyms, uint64_t address,
		      const char *const *patterns)
{
	struct kernel_symbol symbol;

	if (!kallsyms_find(kallsyms, address, &symbol))
		return false;
	for (; *patterns; patterns++)
		if ((**patterns == *symbol.name || **patterns == '*') &&
		    fnmatch(*patterns, symbol.name, 0) == 0)
			return true;
	return false;
}

/* A tail call can leave nothing of the resume hook but the tracing code below the scheduler. */
static bool is_profiler(const struct kallsyms *kallsyms, const uint64_t *addresses, size_t index,
			size_t count)
{
	return is_one_of(kallsyms, addresses[index], profiler) ||
	       (index + 1 < count && is_one_of(kallsyms, addresses[index], tracing) &&
		is_one_of(kallsyms, addresses[index + 1], switchers));
}

void kernel_frames_find_landmarks(const struct kallsyms *kallsyms,
				  struct kernel_landmarks *landmarks,
				  struct scheduler_code *scheduler)
{
	*scheduler = (struct scheduler_code){ kallsyms_scheduler_span(kallsyms),
					      kallsyms_find_span(kallsyms, "schedule").start,
					      kallsyms_find_span(kallsyms, "__schedule").start };
	landmarks->are_hidden = kallsyms_are_hidden(kallsyms);
	landmarks->scheduler = scheduler->span;
	for (int i = 0; i < CONTEXT_SPANS; i++) {
		landmarks->thread_context[i] = kallsyms_find_span(kallsyms, thread_context[i]);
		landmarks->interrupt_context[i] =
			kallsyms_find_span(kallsyms, interrupt_context[i]);
	}
}

void kernel_frames_read(struct kernel_frames *frames, const struct kallsyms *kallsyms,
			const __u64 *captured, size_t count)
{
	uint64_t *addresses = frames->addresses;

	if (kallsyms_are_hidden(kallsyms)) {
		addresses[0] = 0;
		frames->count = count > 0;
		return;
	}
	for (size_t i = 0; i < count; i++)
		addresses[i] = captured[i] -
			       (i && !is_one_of(kallsyms, addresses[i - 1], interrupt_entries));
	frames->count = count;
}

static void replace_leaves(struct kernel_frames *frames, size_t removed, const uint64_t *added,
			   size_t added_count)
{
	frames->count -= removed;
	memmove(frames->addresses + added_count, frames->addresses + removed,
		frames->count * sizeof(*frames->addresses));
	for (size_t i = 0; i < added_count; i++)
		frames->addresses[i] = added[i];
	frames->count += added_count;
}

/* Removes what lies beneath the first frame that matches. Returns whether there is one. */
static bool trim_up_to(struct kernel_frames *frames, const struct kallsyms *kallsyms,
		       const char *const *patterns)
{
	for (size_t i = 0; i < frames->count; i++)
		if (is_one_of(kallsyms, frames->addresses[i], patterns)) {
			replace_leaves(frames, i, NULL, 0);
			return true;
		}
	return false;
}

void kernel_frames_trim_sample(struct kernel_frames *frames, const struct kallsyms *kallsyms)
{
	size_t foreign = frames->count;

	while (foreign && !is_profiler(kallsyms, frames->addresses, foreign - 1, frames->count))
		foreign--;
	while (foreign && foreign < frames->count &&
	       is_one_of(kallsyms, frames->addresses[foreign], tracing))
		foreign++;
	replace_leaves(frames, foreign, NULL, 0);
}

void kernel_frames_trim_event(struct kernel_frames *frames, const struct kallsyms *kallsyms)
{
	static const char *const reporters[] = { "perf_trace_*",
						 "do_perf_trace_*",
						 "perf_syscall_*",
						 "trace_syscall_e*",
						 "perf_call_bpf_*",
						 "__traceiter_*",
						 NULL };
	size_t count = 0;

	while (count < frames->count && is_one_of(kallsyms, frames->addresses[count], reporters))
		count++;
	replace_leaves(frames, count, NULL, 0);
}

void kernel_frames_trim_wait(struct kernel_frames *frames, const struct kallsyms *kallsyms,
			     const struct scheduler_code *scheduler, struct wait_facts facts)
{
	static const char *const switch_directly[] = { "schedule", "rt_*", "*_rtlock", NULL };
	uint64_t entry = scheduler->span.start + facts.scheduler_entry - 1;
	size_t inside = 0;

	trim_up_to(frames, kallsyms, switchers);
	if (!facts.scheduler_entry || !scheduler->switcher || !scheduler->schedule)
		return;
	while (inside < frames->count &&
	       kernel_span_holds(&scheduler->span, frames->addresses[inside]))
		inside++;
	/* As rt_mutex_schedule() does, which is not part of the scheduler's code. */
	if (entry == scheduler->switcher)
		replace_leaves(frames, inside, &entry, 1);
	else if (facts.flags & WAIT_PREEMPTED || is_one_of(kallsyms, entry, switch_directly))
		replace_leaves(frames, inside, (uint64_t[]){ scheduler->switcher, entry }, 2);
	else
		replace_leaves(frames, inside,
			       (uint64_t[]){ scheduler->switcher, scheduler->schedule, entry }, 3);
}

const char *kernel_frames_trim_waker(struct kernel_frames *frames, const struct kallsyms *kallsyms,
				     bool has_thread)
{
	bool is_timer = false;

	/* Then the BPF program has decided, in waker_cut(). */
	if (kallsyms_are_hidden(kallsyms))
		return frames->count && !has_thread ? PROFILE_KERNEL : NULL;
	if (!trim_up_to(frames, kallsyms, wakers))
		kernel_frames_trim_sample(frames, kallsyms);
	for (size_t i = 0; i < frames->count; i++) {
		if (is_one_of(kallsyms, frames->addresses[i], thread_context))
			break;
		is_timer |= is_one_of(kallsyms, frames->addresses[i], timers);
		if (is_one_of(kallsyms, frames->addresses[i], interrupt_context)) {
			frames->count = i + 1;
			return is_timer ? PROFILE_TIMER : PROFILE_INTERRUPT;
		}
	}
	return NULL;
}
