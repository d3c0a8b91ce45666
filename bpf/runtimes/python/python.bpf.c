/* What python_step.h needs in the kernel, and where a walk starts. */
#include "runtimes/python/python_walk.h"
#include "runtimes/runtime.h"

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

/* By thread ID, the rest of that ID above the address of its PyThreadState. A hint may be from
 * before an exec, so it is not used where the interpreter's address is only a guess. */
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
		runtime_add_frame(trace, frame);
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
	site->header = record_header(RECORD_RUNTIME, sizeof(*site) + size);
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

	if (!announced || *announced == frame)
		return 0;

	bool is_sent;

	if (size <= FEW_LINES_BYTES)
		is_sent = send_site(walker, FEW_LINES_BYTES);
	else if (size <= MANY_LINES_BYTES)
		is_sent = send_site(walker, MANY_LINES_BYTES);
	else
		is_sent = send_site(walker, PYTHON_MAX_LINES_BYTES);
	if (is_sent)
		*announced = frame;
	return 0;
}

static long python_round(__u32 round, const __u32 *source)
{
	struct python_walker *walker = bpf_map_lookup_elem(&dwell_pythons, source);

	(void)round;
	return opaque(!walker || python_step(walker)) & 1;
}

static __always_inline struct known_program *known_program_for(const struct runtime_call *call)
{
	__u32 slot = hash_mix(0, call->exe_inode) % KNOWN_PROGRAM_SLOTS;

	return bpf_map_lookup_elem(&dwell_py_exes, &slot);
}

static __always_inline __u64 known_program_base(const struct known_program *known_program,
						const struct runtime_call *call)
{
	return known_program->is_in_executable ? call->start_code : call->mmap_base;
}

/* Returns whether it has set @process. */
static __always_inline bool recall_program(const struct runtime_call *call,
					   struct python_process *process)
{
	const struct known_program *known_program = known_program_for(call);

	if (!known_program || !call->exe_inode || known_program->inode != call->exe_inode)
		return false;
	*process = known_program->process;
	process->runtime += known_program_base(known_program, call);
	return true;
}

static __always_inline void remember_program(const struct runtime_call *call,
					     const struct python_process *process)
{
	struct known_program *known_program = known_program_for(call);

	if (!known_program)
		return;
	known_program->inode = call->exe_inode;
	known_program->is_in_executable =
		process->runtime - call->start_code < call->mmap_base - process->runtime;
	known_program->process = *process;
	known_program->process.runtime -= known_program_base(known_program, call);
}

/* Python has no code of its own, so its task is always RUNTIME_WALK_THREAD. */
__noinline int runtime_run(__u32 source)
{
	struct python_walker *walker = bpf_map_lookup_elem(&dwell_pythons, &source);
	struct trace *trace = trace_for(source);
	__u32 tid = bpf_get_current_pid_tgid(), slot = tid % HINT_SLOTS;
	__u64 tag = tid / HINT_SLOTS;
	__u64 *hint = bpf_map_lookup_elem(&dwell_py_hints, &slot);

	if (!walker || !trace || !hint)
		return 0;

	struct python_walk *walk = &walker->walk;
	const void *published = runtime_process_words(trace, RUNTIME_python);
	__u64 thread = 0;

	if (published) {
		if (bpf_probe_read_kernel(&walk->process, sizeof(walk->process), published))
			return 0;
		if (*hint >> HINT_TAG_SHIFT == tag)
			thread = *hint & FRAME_ADDRESS_MASK;
	} else if (!recall_program(&trace->call, &walk->process)) {
		return 0;
	}
	walker->source = source;
	walk->site.pid = trace->snapshot.key.process.pid;
	python_walk_start(walk, trace->call.thread_pointer, python_futex(&trace->unwinder.walk),
			  thread);
	bpf_loop(PYTHON_MAX_ROUNDS, python_round, &source, 0);
	if (published && walk->thread && walk->thread != thread) {
		*hint = tag << HINT_TAG_SHIFT | walk->thread;
		remember_program(&trace->call, &walk->process);
	}
	return 0;
}
