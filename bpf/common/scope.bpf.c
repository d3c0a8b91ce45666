/* Who a task is, as the daemon sees it: its IDs, its ancestors and its cgroup. A context switch
 * gets here only for a wait that is kept. */
#include "common/thread.h"

enum {
	MAX_ANCESTORS = 4096,
	NAME_PIECE_WORDS = 4,
	NAME_PIECE_BYTES = NAME_PIECE_WORDS * 8,
};

char dwell_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings = { 0 };

/* Sets: the PIDs of --pid, and the hashed paths of --cgroup. A path still matches when its cgroup
 * has been removed and made again, which an ID would not. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, __u8);
} dwell_pids SEC(".maps"), dwell_cgroups SEC(".maps");

/* Returns the ID that the daemon's namespace has for @task, or 0 if it has none. */
__noinline int scope_task_id(__u64 task_address)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level <= MAX_PID_NS_LEVEL && level <= opaque(deepest); level++) {
		struct upid *upid = pid_at_level(pid, level);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

__noinline int scope_read_ids(__u64 task_address, struct thread *thread)
{
	struct task_struct *task = (void *)task_address;

	if (!thread)
		return false;
	thread->tid = scope_task_id(task_address);
	thread->pid = scope_task_id((__u64)BPF_CORE_READ(task, group_leader));
	return thread->tid && thread->pid;
}

struct ancestry {
	struct task_struct *task;
	bool is_found;
};

static long check_ancestor(__u32 round, struct ancestry *ancestry)
{
	struct task_struct *task = ancestry->task;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	__u64 pid = scope_task_id((__u64)leader);

	(void)round;
	/* A process that started after the daemon has only reused the PID. */
	ancestry->is_found = bpf_map_lookup_elem(&dwell_pids, &pid) &&
			     BPF_CORE_READ(leader, start_time) < settings.started_ns;
	ancestry->task = BPF_CORE_READ(leader, real_parent);
	return opaque(ancestry->is_found || !pid) & 1;
}

__noinline int scope_has_pid_ancestor(__u64 task_address)
{
	struct ancestry ancestry = { .task = (void *)task_address };

	bpf_loop(MAX_ANCESTORS, check_ancestor, &ancestry, 0);
	return ancestry.is_found;
}

/* Extends @hash by a cgroup's name, a piece at a time: a whole one would take half of the stack. */
__noinline int scope_hash_name(__u64 *hash, __u64 name_address)
{
	for (__u32 at = 0; hash && at < CGROUP_NAME_BYTES; at += NAME_PIECE_BYTES) {
		/* The last word is for the terminator. */
		__u64 piece[NAME_PIECE_WORDS + 1] = { 0 };
		long size = bpf_probe_read_kernel_str(piece, NAME_PIECE_BYTES + 1,
						      (void *)name_address);

		/* Once the name has ended, this stays at its terminator. */
		name_address += size - 1;
		*hash = cgroup_path_hash(*hash, piece, NAME_PIECE_WORDS);
	}
	return 0;
}

__noinline int scope_has_cgroup(__u64 cgroup_address)
{
	struct cgroup *cgroup = (void *)cgroup_address;
	__u32 deepest = BPF_CORE_READ(cgroup, level);
	bool is_below_root = false;
	__u64 hash = 0;

	for (__u32 level = 0; level <= CGROUP_MAX_DEPTH && level <= opaque(deepest); level++) {
		struct kernfs_node *node = cgroup_ancestor_node(cgroup, level);

		if (is_below_root)
			scope_hash_name(&hash, (__u64)BPF_CORE_READ(node, name));
		else if (BPF_CORE_READ(node, id) == settings.cgroup_root_id)
			is_below_root = true;
		if (is_below_root && bpf_map_lookup_elem(&dwell_cgroups, &hash))
			return true;
	}
	return false;
}

__noinline int scope_announce_cgroup(__u64 cgroup_address, __u64 cgroup_id)
{
	struct cgroup *cgroup = (void *)cgroup_address;
	__u32 deepest = BPF_CORE_READ(cgroup, level);

	/* The task has moved on since its scope was decided. */
	if (BPF_CORE_READ(cgroup, kn, id) != cgroup_id)
		return false;

	struct cgroup_record *record = bpf_ringbuf_reserve(&dwell_ring, sizeof(*record), 0);

	if (!record)
		return false;
	record->header = record_header(RECORD_CGROUP, sizeof(*record));
	record->id = cgroup_id;
	record->depth = 0;
	for (__u32 i = 0; i < CGROUP_MAX_DEPTH && i < opaque(deepest); i++) {
		struct kernfs_node *node = cgroup_ancestor_node(cgroup, i + 1);

		bpf_probe_read_kernel_str(record->names[i], CGROUP_NAME_BYTES,
					  BPF_CORE_READ(node, name));
		record->depth++;
	}
	bpf_ringbuf_submit(record, ring_flags(false));
	return true;
}
