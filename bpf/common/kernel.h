/* The few kernel types that the programs read, and every difference between kernels. The loader
 * finds each field's real offset in the running kernel's BTF. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "opaque.h"

enum {
	TASK_RUNNING = 0,
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_STOPPED = 0x4,
	TASK_TRACED = 0x8,
	TASK_PARKED = 0x40,
	TASK_DEAD = 0x80,
	TASK_WAKING = 0x200,
	TASK_NOLOAD = 0x400,
	TASK_RTLOCK_WAIT = 0x1000,
	TASK_FROZEN = 0x8000,
	JOBCTL_TRAP_FREEZE = 1 << 23,
	PF_EXITING = 0x4,
	PF_IO_WORKER = 0x10,
	PF_KTHREAD = 0x200000,
	MAX_PID_NS_LEVEL = 32,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup {
	int level;
	struct kernfs_node *kn;
	struct cgroup *ancestors[1];
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct return_instance *return_instances;
	struct uprobe *active_uprobe;
	unsigned long vaddr, xol_vaddr;
};

struct mm_struct {
	struct file *exe_file;
	unsigned long mmap_base, start_code;
	unsigned long start_stack, start_brk, brk;
	unsigned long exec_vm;
	struct uprobes_state uprobes_state;
};

struct vm_unmapped_area_info {
	unsigned long length;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
};

struct file {
	struct inode *f_inode;
	struct path f_path;
	void *private_data;
};

struct tty_file_private {
	struct file *file;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct rq {
	__u64 clock, clock_task, clock_pelt;
	unsigned long lost_idle_time;
	int cpu;
};

struct cfs_rq {
	struct rq *rq;
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	int throttle_count;
};

struct sched_info {
	unsigned long long last_arrival;
};

struct sched_entity {
	__u64 exec_start, sum_exec_runtime, prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

typedef struct {
	int counter;
} atomic_t;

struct list_head {
	struct list_head *next;
};

struct signal_struct {
	atomic_t live;
	struct list_head thread_head;
};

/* The members are those of a union. */
struct restart_block {
	struct {
		__u32 *uaddr;
		__u32 val;
	} futex;
	struct {
		struct pollfd *ufds;
		int nfds;
	} poll;
};

#ifdef __TARGET_ARCH_arm64
struct pt_regs {
	__u64 regs[31];
	__u64 sp, pc, pstate, orig_x0;
	__s32 syscallno;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#else
struct pt_regs {
	unsigned long ax, dx, cx, bx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15;
	unsigned long ip, orig_ax;
	__u16 cs;
};

struct thread_struct {
	unsigned long fsbase;
};
#endif

struct task_struct {
	void *stack;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	unsigned int in_execve : 1, in_iowait : 1, in_memstall : 1, frozen : 1;
	unsigned long jobctl;
	bool throttled;
	struct sched_entity se;
	struct sched_info sched_info;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct list_head thread_node;
	int *clear_child_tid;
	struct restart_block restart_block;
	struct rt_mutex_waiter *pi_blocked_on;
	struct mutex *blocked_on;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	__u64 start_time;
	__u64 self_exec_id;
	char comm[16];
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

/* The field is an int on some kernels and a byte on others. */
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline bool task_is_in_exec(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline bool task_waits_for_io(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

/* It is set only while the kernel accounts for pressure. */
static __always_inline bool task_waits_for_memory(struct task_struct *task)
{
	return bpf_core_field_exists(task->in_memstall) &&
	       BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall);
}

/* Whether the freezer of cgroup v2 counts it as frozen. It does so also for a task that is stopped
 * or waits in vfork, in any cgroup. */
static __always_inline bool task_counts_as_frozen(struct task_struct *task)
{
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): each real size has a case
	return BPF_CORE_READ_BITFIELD(task, frozen);
}

/* An rt_mutex always shows, and under PREEMPT_RT nearly every lock is one. An ordinary mutex shows
 * only in recent kernels, and only until the wake-up. */
static __always_inline bool task_waits_for_lock(struct task_struct *task)
{
	if (bpf_core_field_exists(task->pi_blocked_on) && BPF_CORE_READ(task, pi_blocked_on))
		return true;
	return bpf_core_field_exists(task->blocked_on) && BPF_CORE_READ(task, blocked_on);
}

static __always_inline bool state_is_awake(unsigned int state)
{
	return state == TASK_RUNNING || state == TASK_WAKING;
}

static __always_inline bool task_is_awake(struct task_struct *task)
{
	return state_is_awake(task->__state);
}

/* How long @task has been off the CPU, or 0 if the scheduler does not tell. It has two clues. The
 * end of the last run is by a clock that leaves out interrupts and stands while its CPU is idle,
 * and is wiped if the task is moved. The start of that run is kept only for statistics. */
static __always_inline __u64 task_time_off_cpu(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct rq *queue = task->se.cfs_rq->rq;
	__u64 now_ns = current->se.cfs_rq->rq->clock, ran_ns = task->se.exec_start;
	__s64 by_end_ns = ran_ns ? queue->clock_task - ran_ns + now_ns - queue->clock : 0;
	__s64 by_start_ns = 0;

	if (bpf_core_field_exists(task->sched_info.last_arrival) && task->sched_info.last_arrival)
		by_start_ns = now_ns - task->sched_info.last_arrival -
			      (task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime);

	__s64 off_ns = by_end_ns > by_start_ns ? by_end_ns : by_start_ns;

	return off_ns > 0 ? off_ns : 0;
}

static __always_inline struct cgroup *task_cgroup(struct task_struct *task)
{
	return task->cgroups->dfl_cgrp;
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

static __always_inline struct kernfs_node *cgroup_ancestor_node(struct cgroup *cgroup, __u32 level)
{
	struct cgroup **ancestors =
		(void *)cgroup + bpf_core_field_offset(struct cgroup, ancestors);
	struct cgroup *ancestor;

	bpf_probe_read_kernel(&ancestor, sizeof(void *), ancestors + level);
	return BPF_CORE_READ(ancestor, kn);
}
