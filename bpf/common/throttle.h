/* Whether a CPU quota is what keeps a runnable thread waiting.
 *
 * From Linux 6.18 a quota stops each task on its way to user space. Before, it stops a whole run
 * queue, with the tasks that are on it or come to it, and no event tells of them. */
#pragma once

#include "common/kernel.h"

/* As of the moment at which a thread became runnable. */
struct throttle_stamp {
	__u64 queue_total_ns;
	__u32 queue;
	__u32 is_throttled;
};

static __always_inline bool kernel_throttles_queues(void)
{
	return !bpf_core_field_exists(struct task_struct, throttled) &&
	       bpf_core_field_exists(struct cfs_rq, throttle_count);
}

static __always_inline bool task_is_throttled(struct task_struct *task)
{
	if (bpf_core_field_exists(task->throttled))
		return task->throttled;
	return kernel_throttles_queues() && task->se.cfs_rq->throttle_count > 0;
}

static __always_inline void throttle_stamp(struct throttle_stamp *stamp, struct task_struct *task)
{
	stamp->is_throttled = task_is_throttled(task);
	if (kernel_throttles_queues()) {
		stamp->queue = task->se.cfs_rq->rq->cpu;
		stamp->queue_total_ns = task->se.cfs_rq->throttled_clock_pelt_time;
	}
}

/* Whether @task was throttled for most of the @runnable_ns since @stamp. */
static __always_inline bool throttle_has_held(const struct throttle_stamp *stamp,
					      struct task_struct *task, __u64 runnable_ns)
{
	if (stamp->is_throttled || task_is_throttled(task))
		return true;
	if (!kernel_throttles_queues() || !task->se.cfs_rq->throttled_clock_pelt_time)
		return false;

	struct cfs_rq *queue = task->se.cfs_rq;

	if ((__u32)queue->rq->cpu == stamp->queue)
		return queue->throttled_clock_pelt_time - stamp->queue_total_ns > runnable_ns / 2;

	/* Of the queue that it has moved to, only the start of the latest stop is known. */
	__u64 age_ns =
		queue->rq->clock_pelt - queue->rq->lost_idle_time - queue->throttled_clock_pelt;

	return age_ns <= runnable_ns && age_ns > runnable_ns / 2;
}
