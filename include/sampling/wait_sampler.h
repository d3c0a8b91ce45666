/* Which waits get a stack, and what each of those stands for. It compiles for BPF and, for its
 * tests, for user space.
 *
 * A wait at least as long as its CPU's threshold is kept exactly. Shorter ones are sampled along
 * the thread's own waiting time: each stretch of that time, a threshold long, has one random point,
 * and the wait that holds the point stands for the stretch. The estimate is unbiased, and while
 * the threshold is steady a thread's total errs by one stretch at most. The threshold follows the
 * budget. */
#pragma once

#include <linux/types.h>

/* Past this a CPU's threshold does not apply to all threads alike: see wait_threshold_of(). */
#define WAIT_LONG_NS (1ULL * 1000 * 1000 * 1000)
#define WAIT_RANK_SHIFT 6
#define WAIT_LONGEST_SAMPLED_NS (WAIT_LONG_NS << WAIT_RANK_SHIFT)
/* Past this a higher threshold spares no more waits of a crowd. */
#define WAIT_CROWD_THRESHOLD_NS (WAIT_LONGEST_SAMPLED_NS << WAIT_RANK_SHIFT)
#define WAIT_MAX_THRESHOLD_NS (WAIT_LONGEST_SAMPLED_NS << 2 * WAIT_RANK_SHIFT)

enum {
	WAIT_CROWD_THREADS = 256,
	WAIT_MIN_THRESHOLD_NS = 4000,
	WAIT_BUDGET_PERIOD_NS = 100 * 1000 * 1000,
	/* The budget is a ceiling, and the cost swings around what the threshold aims at. */
	WAIT_BUDGET_AIM_PERCENT = 65,
	/* From this length on a wait may be a stall, and is rescued if it stands out. */
	WAIT_STALL_NS = 10 * 1000 * 1000,
	WAIT_STALL_FACTOR = 8,
	/* Such waits are rare for a thread up to one in two seconds, after a burst of 32. */
	WAIT_RARE_GAP_NS = 2000 * 1000 * 1000,
	WAIT_RARE_BURST = 32,
	/* How many periods of unused allowance a CPU can save up. */
	WAIT_CREDIT_PERIODS = 40,
};

/* One for each CPU. */
struct wait_budget {
	__u64 threshold_ns;
	__u64 peak_threshold_ns;
	__u64 period_start_ns, spent_ns;
	__u64 crowd_spent_ns; /* the part of spent_ns for processes with many threads */
	__u64 rescue_debt_ns;
	__u64 long_debt_ns; /* spent past the whole budget, with the threshold at WAIT_LONG_NS or
			       more */
};

/* One for each thread. */
struct wait_sampler {
	__u64 random;
	__u64 usual_ns;
	__u64 rare_again_ns;
	__u64 stretch_ns, left_ns;
	__u64 point_ns; /* from here to the stretch's point; 0 once it is passed */
};

static inline __u64 wait_budget_allowance_ns(__u64 elapsed_ns, __u32 budget_ppm)
{
	return elapsed_ns / 1000 * budget_ppm / 1000 + 1;
}

/* What a CPU may spend in a burst. */
static inline __u64 wait_budget_credit_ns(__u32 budget_ppm)
{
	return WAIT_CREDIT_PERIODS * wait_budget_allowance_ns(WAIT_BUDGET_PERIOD_NS, budget_ppm);
}

static inline void wait_budget_charge(struct wait_budget *budget, __u64 cost_ns, int is_rescue)
{
	budget->spent_ns += is_rescue ? 0 : cost_ns;
	budget->rescue_debt_ns += is_rescue ? cost_ns : 0;
}

/* Notes that a cost which was charged, and no rescue, was that of a crowd. */
static inline void wait_budget_blame_crowd(struct wait_budget *budget, __u64 cost_ns)
{
	budget->crowd_spent_ns += cost_ns;
}

/* Cost falls as the threshold rises. Bounded steps keep one burst from throwing it far. */
static inline __u64 wait_budget_step_percent(__u64 spent_ns, __u64 allowed_ns)
{
	__u64 percent = spent_ns * (100 * 100 / WAIT_BUDGET_AIM_PERCENT) / allowed_ns;

	if (percent < 25)
		return 25;
	return percent < 400 ? percent : 400;
}

static inline int wait_budget_is_due(const struct wait_budget *budget, __u64 now_ns)
{
	return (__s64)(now_ns - budget->period_start_ns) >= WAIT_BUDGET_PERIOD_NS;
}

/* Nothing adjusts the threshold of a CPU on which no wait ends, but it falls in each such period.
 */
static inline __u64 wait_budget_threshold_ns(const struct wait_budget *budget, __u64 now_ns)
{
	__u64 periods = wait_budget_is_due(budget, now_ns)
				? (now_ns - budget->period_start_ns) / WAIT_BUDGET_PERIOD_NS - 1
				: 0;
	__u64 threshold_ns = periods < 16 ? budget->threshold_ns >> 2 * periods : 0;

	return threshold_ns < WAIT_MIN_THRESHOLD_NS ? 0 : threshold_ns;
}

/* Returns how high the threshold may go from @threshold_ns, after a period that allowed
 * @allowed_ns. */
static inline __u64 wait_budget_ceiling_ns(struct wait_budget *budget, __u32 budget_ppm,
					   __u64 threshold_ns, __u64 allowed_ns)
{
	__u64 credit_ns = wait_budget_credit_ns(budget_ppm);
	__u64 debt_ns =
		budget->long_debt_ns + (threshold_ns >= WAIT_LONG_NS ? budget->spent_ns : 0);

	debt_ns = debt_ns > allowed_ns ? debt_ns - allowed_ns : 0;
	budget->long_debt_ns = debt_ns < credit_ns ? debt_ns : credit_ns;
	/* Long waits stay exact through a burst, as when large programs start. */
	if (threshold_ns <= WAIT_LONG_NS && debt_ns < credit_ns)
		return WAIT_LONG_NS;

	/* Small processes do not give way for what a crowd costs, only for their own cost. */
	__u64 small_spent_ns = budget->spent_ns - budget->crowd_spent_ns;
	__u64 ceiling_ns =
		threshold_ns * wait_budget_step_percent(small_spent_ns, allowed_ns) / 100;

	if (ceiling_ns < WAIT_CROWD_THRESHOLD_NS)
		return WAIT_CROWD_THRESHOLD_NS;
	return ceiling_ns < WAIT_MAX_THRESHOLD_NS ? ceiling_ns : WAIT_MAX_THRESHOLD_NS;
}

/* Moves the threshold toward the budget, once a period or the period's allowance is over. */
static inline void wait_budget_adjust(struct wait_budget *budget, __u32 budget_ppm, __u64 now_ns)
{
	__u64 elapsed_ns = now_ns - budget->period_start_ns;
	__u64 spent_ns = budget->spent_ns;

	if ((__s64)elapsed_ns < 0 ||
	    (elapsed_ns < WAIT_BUDGET_PERIOD_NS &&
	     spent_ns < wait_budget_allowance_ns(WAIT_BUDGET_PERIOD_NS, budget_ppm)))
		return;

	__u64 threshold_ns = wait_budget_threshold_ns(budget, now_ns);
	__u64 allowed_ns = wait_budget_allowance_ns(elapsed_ns, budget_ppm);
	/* Rescues may take half of the budget. A burst of them is paid off over many periods: no
	 * threshold would have spared it, so it must not drive the threshold up. */
	__u64 repaid_ns =
		budget->rescue_debt_ns < allowed_ns / 2 ? budget->rescue_debt_ns : allowed_ns / 2;
	__u64 percent = wait_budget_step_percent(spent_ns + repaid_ns, allowed_ns);
	__u64 most_ns = wait_budget_ceiling_ns(budget, budget_ppm, threshold_ns, allowed_ns);

	if (!threshold_ns && percent > 100)
		threshold_ns = WAIT_MIN_THRESHOLD_NS;
	threshold_ns = threshold_ns * percent / 100;
	if (threshold_ns < WAIT_MIN_THRESHOLD_NS)
		threshold_ns = 0;
	if (threshold_ns > most_ns)
		threshold_ns = most_ns;
	if (threshold_ns > budget->peak_threshold_ns)
		budget->peak_threshold_ns = threshold_ns;
	budget->threshold_ns = threshold_ns;
	budget->period_start_ns = now_ns;
	budget->spent_ns = budget->crowd_spent_ns = 0;
	budget->rescue_debt_ns -= repaid_ns;
}

/* Returns the threshold for one wait, if its CPU's is over WAIT_LONG_NS. Those give way first that
 * lose least by it and cost most: the repeats of a process with many threads. Its other waits and
 * the repeats of small processes are next, and all others last. */
static inline __u64 wait_threshold_of(__u64 cpu_threshold_ns, int is_repeat, __u32 thread_count)
{
	__u32 rank = !is_repeat + (thread_count < WAIT_CROWD_THREADS);
	__u64 threshold_ns = cpu_threshold_ns >> rank * WAIT_RANK_SHIFT;

	if (threshold_ns < WAIT_LONG_NS)
		return WAIT_LONG_NS;
	return threshold_ns < WAIT_LONGEST_SAMPLED_NS ? threshold_ns : WAIT_LONGEST_SAMPLED_NS;
}

/* A sample that weighs many seconds says something of its process, but nothing of one thread. */
static inline int wait_stands_for_others(__u64 wait_ns, __u64 weight_ns)
{
	return weight_ns > wait_ns && weight_ns > 2 * WAIT_LONG_NS;
}

/* Waits for a CPU come to all threads at once; a wait for a mutex is never one for work. */
enum wait_kind {
	WAIT_KIND_RUNNABLE,
	WAIT_KIND_BLOCKED,
	WAIT_KIND_CONTENDED,
};

/* Notes a wait, and tells whether it is a stall that must not be left to chance. Being rare, being
 * unusually long and being contended each give it an allowance beyond that of the others. A
 * call in BPF has five arguments at most, so this must not become one. */
static inline __attribute__((always_inline)) int
wait_sampler_is_stall(struct wait_sampler *sampler, const struct wait_budget *budget,
		      __u32 budget_ppm, __u64 wait_ns, enum wait_kind kind, __u64 now_ns)
{
	const __u64 burst_ns = (__u64)WAIT_RARE_BURST * WAIT_RARE_GAP_NS;
	__u64 usual_ns = sampler->usual_ns;

	sampler->usual_ns += wait_ns / 16 - usual_ns / 16;
	if (wait_ns < WAIT_STALL_NS)
		return 0;

	__u64 backlog_ns = sampler->rare_again_ns > now_ns ? sampler->rare_again_ns - now_ns : 0;
	__u64 credit_ns = wait_budget_credit_ns(budget_ppm);
	int is_rare = backlog_ns < burst_ns;
	int is_unusual = wait_ns > WAIT_STALL_FACTOR * usual_ns;
	__u64 merits = kind == WAIT_KIND_RUNNABLE
			       ? is_rare | is_unusual
			       : is_rare + is_unusual + (kind == WAIT_KIND_CONTENDED);

	sampler->rare_again_ns = now_ns + (is_rare ? backlog_ns : burst_ns) + WAIT_RARE_GAP_NS;
	return budget->rescue_debt_ns < merits * credit_ns / 2;
}

/* Returns the time that a wait shorter than @threshold_ns stands for, mostly 0. */
static inline __u64 wait_sampler_weigh(struct wait_sampler *sampler, __u64 wait_ns,
				       __u64 threshold_ns)
{
	__u64 weight_ns = 0;

	/* A stretch from a busier time would go on hiding waits, and one of seconds from a quieter
	 * time would go on costing. Dropping it adds no bias, since the choice does not depend on
	 * its point. */
	if (sampler->stretch_ns / 4 > threshold_ns ||
	    (threshold_ns > WAIT_LONG_NS && sampler->stretch_ns * 2 < threshold_ns))
		sampler->left_ns = sampler->point_ns = 0;
	if (wait_ns >= sampler->left_ns) {
		weight_ns = sampler->point_ns ? sampler->stretch_ns : 0;
		wait_ns -= sampler->left_ns;
		sampler->random = sampler->random * 6364136223846793005 + 1442695040888963407;
		sampler->stretch_ns = sampler->left_ns = threshold_ns;
		sampler->point_ns = 1 + ((sampler->random >> 40) * threshold_ns >> 24);
	}
	sampler->left_ns -= wait_ns;
	if (sampler->point_ns > wait_ns) {
		sampler->point_ns -= wait_ns;
	} else if (sampler->point_ns) {
		sampler->point_ns = 0;
		weight_ns += sampler->stretch_ns;
	}
	return weight_ns;
}
