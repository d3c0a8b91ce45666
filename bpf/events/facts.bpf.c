/* What the arguments of a blocked system call say about its wait. */
#include <linux/magic.h>

#include "events/facts.h"

enum {
	FILE_TYPE_MASK = 0170000,
	FILE_TYPE_FIFO = 0010000,
	FILE_TYPE_CHARACTER = 0020000,
	FILE_TYPE_DIRECTORY = 0040000,
	FILE_TYPE_BLOCK = 0060000,
	FILE_TYPE_REGULAR = 0100000,
	FILE_TYPE_SOCKET = 0140000,

	F_SETLKW = 7,
	F_OFD_SETLKW = 38,

	/* A first argument below this is the ID of a clock. */
	LEAST_USER_ADDRESS = 4096,
	MAX_SEARCHED_THREADS = 256,
};

/* The first four characters of a name, as a little-endian machine reads them. */
#define NAME_START(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* Files without an inode of their own differ by their names, such as "[timerfd]". */
static __always_inline __u32 facts_of_anonymous_file(struct file *file)
{
	__u32 name[2] = { 0 };

	bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	switch (name[0]) {
	case NAME_START('[', 't', 'i', 'm'):
		return WAIT_ON_TIMER;
	case NAME_START('[', 'e', 'v', 'e'):
		/* And not "[eventpoll]". */
		return name[1] == NAME_START('n', 't', 'f', 'd') ? WAIT_ON_EVENTS : 0;
	case NAME_START('[', 's', 'i', 'g'):
	case NAME_START('[', 'f', 'a', 'n'):
	case NAME_START('i', 'n', 'o', 't'):
		return WAIT_ON_EVENTS;
	default:
		return 0;
	}
}

/* Terminals have many device numbers, but the private data of each leads back to its file. */
static __always_inline bool file_is_terminal(struct file *file)
{
	struct tty_file_private *private = BPF_CORE_READ(file, private_data);

	return bpf_core_field_exists(private->file) && BPF_CORE_READ(private, file) == file;
}

static __always_inline __u32 facts_of_file(struct file *file)
{
	switch (BPF_CORE_READ(file, f_inode, i_sb, s_magic)) {
	case ANON_INODE_FS_MAGIC:
		return facts_of_anonymous_file(file);
	/* Regular files that are on no disk, such as /proc/kmsg. */
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
		return 0;
	default:
		break;
	}
	switch (BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) {
	case FILE_TYPE_FIFO:
		return WAIT_ON_PIPE;
	case FILE_TYPE_SOCKET:
		return WAIT_ON_SOCKET;
	case FILE_TYPE_CHARACTER:
		return file_is_terminal(file) ? WAIT_ON_TERMINAL : 0;
	case FILE_TYPE_REGULAR:
	case FILE_TYPE_DIRECTORY:
	case FILE_TYPE_BLOCK:
		return WAIT_ON_DISK;
	default:
		return 0;
	}
}

static __always_inline __u32 facts_of_descriptor(struct task_struct *task, __u64 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return facts_of_file(file);
}

/* Whether the joiners of another thread of the task's process wait at @address. */
__noinline int facts_find_joined_thread(__u64 task_address, __u64 address, bool is_musl)
{
	struct task_struct *task = (void *)task_address;
	struct list_head *head = (void *)BPF_CORE_READ(task, signal) +
				 bpf_core_field_offset(struct signal_struct, thread_head);
	struct list_head *node = head;

	for (int i = 0; i < MAX_SEARCHED_THREADS; i++) {
		node = BPF_CORE_READ(node, next);
		if (!node || node == head)
			return false;

		struct task_struct *thread =
			(void *)node - bpf_core_field_offset(struct task_struct, thread_node);

		if (thread != task && futex_joins(address, thread, is_musl))
			return true;
	}
	return futex_lies_like_join(address, task, is_musl);
}

static __always_inline __u32 facts_of_futex(struct task_struct *task,
					    const struct system_call *call)
{
	struct futex_call futex = futex_call_from(call);

	if (futex_may_be_join(task, &futex) &&
	    facts_find_joined_thread((__u64)task, futex.address, task_uses_musl(task)))
		return WAIT_ON_THREAD;
	return futex_mutex_facts(task, &futex);
}

/* After a stop or a freeze, a wait with a timeout goes on as restart_syscall. The registers still
 * hold its arguments, and the task has a copy of them. What is left is a sleep. */
static __always_inline void recover_restarted_call(struct task_struct *task,
						   struct system_call *call)
{
	if (call->number != __NR_restart_syscall || call->arguments[0] < LEAST_USER_ADDRESS)
		return;

	__u32 command = call->arguments[1] & FUTEX_COMMAND_MASK;

	if ((command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
	    (__u64)BPF_CORE_READ(task, restart_block.futex.uaddr) == call->arguments[0] &&
	    BPF_CORE_READ(task, restart_block.futex.val) == (__u32)call->arguments[2]) {
		call->number = __NR_futex;
		return;
	}
#ifdef __NR_poll
	if ((__u64)BPF_CORE_READ(task, restart_block.poll.ufds) == call->arguments[0] &&
	    (__u32)BPF_CORE_READ(task, restart_block.poll.nfds) == (__u32)call->arguments[1])
		call->number = __NR_poll;
#endif
}

__noinline int facts_of_call(__u64 task_address, struct system_call *call)
{
	struct task_struct *task = (void *)task_address;

	if (!call)
		return 0;
	recover_restarted_call(task, call);
	switch (call->number) {
	case __NR_futex:
		return facts_of_futex(task, call);
#ifdef __NR_select
	case __NR_select:
#endif
	case __NR_pselect6:
		return (__u32)call->arguments[0] ? 0 : WAIT_ON_NOTHING;
#ifdef __NR_poll
	case __NR_poll:
#endif
	case __NR_ppoll:
		return (__u32)call->arguments[1] ? 0 : WAIT_ON_NOTHING;
	case __NR_fcntl:
		if ((__u32)call->arguments[1] == F_SETLKW ||
		    (__u32)call->arguments[1] == F_OFD_SETLKW)
			return WAIT_ON_FILE_LOCK;
		break;
	default:
		break;
	}
	return facts_of_descriptor(task, call->arguments[0]);
}

__noinline int facts_show_join_of_current(__u64 task_address, struct system_call *call)
{
	struct task_struct *task = (void *)task_address, *current = (void *)bpf_get_current_task();

	if (!call)
		return false;
	recover_restarted_call(task, call);
	if (call->number != __NR_futex || current == task ||
	    BPF_CORE_READ(current, tgid) != BPF_CORE_READ(task, tgid))
		return false;

	struct futex_call futex = futex_call_from(call);

	return futex_may_be_join(task, &futex) &&
	       futex_joins(futex.address, current, task_uses_musl(task));
}
