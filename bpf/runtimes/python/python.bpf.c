/* What python_step.h needs in the kernel, and where a walk starts. */
#include "runtimes/python/python.h"

#include "runtimes/python/python_walk.h"
#include "walk/code.h"

enum {
	HINT_SLOTS = 4096,
	HINT_TAG_SHIFT = 48,
	KNOWN_PROGRAM_SLOTS = 64,
	FEW_LINES_BYTES = 1 << 10,
	MANY_LINES_BYTES = 16 << 10,
};

struct python_walker {
	struct python_walk walk;
	__u32 source;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SOURCE_COUNT);
	__type(key, __u32);
	__type(value, struct python_walker);
} dwell_pythons SEC(".maps");

/* By thread ID, the rest of that ID above the address of its PyThreadState. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, HINT_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} dwell_py_hints SEC(".maps");

/* Where an executable had its interpreter the last time. A new process is likely to have it there
 * too, relative to the executable or to the libraries, and the walk finds out if it has not. */
struct known_program {
	__u64 inode;
	__u64 is_in_executable;
	struct python_process process;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_PROGRAM_SLOTS);
	__type(key, __u32);
	__type(value, struct known_program);
} dwell_py_exes SEC(".maps");

static __always_inline int python_read(struct python_walker *walker, void *to, __u64 size,
				       __u64 from)
{
	(void)walker;
	return bpf_probe_read_user(to, size, (void *)from);
}

__noinline int python_add_frame(struct python_walker *walker, __u64 frame)
{
	struct trace *trace = walker ? trace_for(walker->source) : NULL;

	if (trace)
		trace_add_user_frame(trace, frame);
	return 0;
}

__noinline int python_announce(struct python_walker *walker);

#define PYTHON_FUNCTION __noinline
#include "runtimes/python/python_step.h"

/* Sends the walk's site with up to @room_bytes of its lines, which must be a constant. */
static __always_inline bool send_site(struct python_walker *walker, __u64 room_bytes)
{
	struct python_site_record *site = &walker->walk.site;
	const struct python_text *lines = &walker->walk.lines;

	/* The next walk tries again. */
	if (ring_is_past(RING_MARK_DETAILS, room_bytes))
		return false;

	struct python_site_record *out =
		bpf_ringbuf_reserve(&dwell_ring, sizeof(*site) + room_bytes, 0);
	__u64 size = python_at_most(lines->size_bytes, room_bytes);

	if (!out)
		return false;
	if (python_read(walker, out + 1, size, lines->address + lines->data_at))
		size = 0;
	site->header = record_header(RECORD_PYTHON_SITE, sizeof(*site) + size);
	bpf_probe_read_kernel(out, sizeof(*site), site);
	bpf_ringbuf_submit(out, ring_flags(false));
	return true;
}

__noinline int python_announce(struct python_walker *walker)
{
	if (!walker)
		return 0;

	__u64 frame = walker->walk.site.frame, size = walker->walk.lines.size_bytes;
	__u64 *announced = announced_slot(frame);

	if (announced && *announced != frame &&
	    (size <= FEW_LINES_BYTES    ? send_site(walker, FEW_LINES_BYTES)
	     : size <= MANY_LINES_BYTES ? send_site(walker, MANY_LINES_BYTES)
					: send_site(walker, PYTHON_MAX_LINES_BYTES)))
		*announced = frame;
	return 0;
}

static long python_round(__u32 round, const __u32 *source)
{
	struct python_walker *walker = bpf_map_lookup_elem(&dwell_pythons, source);

	(void)round;
	return opaque(!walker || python_step(walker)) & 1;
}

static __always_inline struct known_program *known_program_for(struct task_struct *task,
							       __u64 *inode)
{
	*inode = (__u64)BPF_CORE_READ(task, mm, exe_file, f_inode);

	__u32 slot = hash_mix(0, *inode) % KNOWN_PROGRAM_SLOTS;

	return bpf_map_lookup_elem(&dwell_py_exes, &slot);
}

static __always_inline __u64 known_program_base(const struct known_program *known_program,
						struct task_struct *task)
{
	/* One load from either offset would make recent verifiers start over, five times. */
	__u64 executable = opaque(task->mm->start_code), libraries = opaque(task->mm->mmap_base);

	return known_program->is_in_executable ? executable : libraries;
}

__noinline int python_recall(struct python_process *process)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 inode;
	const struct known_program *known_program = known_program_for(task, &inode);

	if (!process || !known_program || !inode || known_program->inode != inode)
		return false;
	*process = known_program->process;
	process->runtime += known_program_base(known_program, task);
	return true;
}

__noinline int python_remember(const struct python_process *process)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 inode;
	struct known_program *known_program = known_program_for(task, &inode);

	if (!process || !known_program)
		return 0;
	known_program->inode = inode;
	known_program->is_in_executable =
		process->runtime - task->mm->start_code < task->mm->mmap_base - process->runtime;
	known_program->process = *process;
	known_program->process.runtime -= known_program_base(known_program, task);
	return 0;
}

__noinline int python_walk_thread(__u32 source, __u32 process_at)
{
	struct python_walker *walker = bpf_map_lookup_elem(&dwell_pythons, &source);
	struct trace *trace = trace_for(source);
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 slot = (__u32)task->pid % HINT_SLOTS;
	__u64 tag = (__u32)task->pid / HINT_SLOTS;
	__u64 *hint = bpf_map_lookup_elem(&dwell_py_hints, &slot);

	if (!walker || !trace || !hint)
		return 0;

	struct python_walk *walk = &walker->walk;

	if (process_at ? bpf_probe_read_kernel(&walk->process, sizeof(walk->process),
					       pool_words(process_at))
		       : !python_recall(&walk->process))
		return 0;

	/* A hint may be from before an exec, and vouches for no guess. */
	__u64 thread =
		process_at && *hint >> HINT_TAG_SHIFT == tag ? *hint & FRAME_ADDRESS_MASK : 0;

	walker->source = source;
	walk->site.pid = trace->snapshot.key.process.pid;
	python_walk_start(walk, task_thread_pointer(task), python_futex(&trace->unwinder.walk),
			  thread);
	bpf_loop(PYTHON_MAX_ROUNDS, python_round, &source, 0);
	if (process_at && walk->thread && walk->thread != thread) {
		*hint = tag << HINT_TAG_SHIFT | walk->thread;
		python_remember(&walk->process);
	}
	return 0;
}
