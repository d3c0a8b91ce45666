/* Events and calls, counted by stack for as long as one request lasts. */
#include "probe/probe.h"

#include "walk/dispatch.h"

enum {
	NO_SLOT = -1,
	/* A hit that seems to take longer was preempted. */
	LONGEST_HIT_NS = 100 * 1000,
	/* Anything else would hide a tracepoint's event from perf and other tools. */
	PASS_EVENT_ON = 1,
};

struct probe_control probe_control = { 0 };

/* It never changes, and is here to spare the stack. */
static struct probe_tally one_hit = { .count = 1 };

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct probe_slot));
} dwell_p_slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(struct tally_key));
	__uint(value_size, sizeof(struct tally_entry));
} dwell_p_even SEC(".maps"), dwell_p_odd SEC(".maps");

/* By site, what has found no room there. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct probe_tally));
} dwell_p_lost SEC(".maps");

struct runtime_array dwell_p_on_trace SEC(".maps"), dwell_p_on_fault SEC(".maps"),
	dwell_p_on_enter SEC(".maps");

struct open_call {
	struct tally_key key;
	__u64 sp; /* as it will be after the return */
	__u64 start_ns;
	__u64 covered_ns, function_covered_ns; /* its thread's, at the start */
};

struct open_calls {
	__u64 depth;
	/* The time that lies within calls that have returned: of any function, and of each. A call
	 * adds only what those within it have not, so one that never returns takes nothing with it.
	 */
	__u64 covered_ns, function_covered_ns[PROBE_FUNCTION_SLOTS];
	struct open_call calls[MAX_URETPROBES];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct open_calls);
} dwell_p_calls SEC(".maps");

struct hit {
	struct task_struct *task;
	struct thread *thread;
	struct probe_slot *cpu;
	union probe_cookie cookie;
	__u64 start_ns;
};

static __always_inline struct probe_slot *slot_at(__u32 index)
{
	return bpf_map_lookup_elem(&dwell_p_slots, &index);
}

/* Returns whether the hit counts. */
static __always_inline bool hit_begin(struct hit *hit, void *context, bool is_trap)
{
	hit->cookie.word = bpf_get_attach_cookie(context);
	hit->cpu = slot_at(bpf_get_smp_processor_id());
	if (!hit->cpu || !probe_control.is_on)
		return false;
	hit->start_ns = bpf_ktime_get_ns();
	hit->task = bpf_get_current_task_btf();
	hit->thread = thread_find(hit->task);
	if (is_trap)
		__sync_fetch_and_add(&hit->cpu->traps, 1);
	if (hit->thread && thread_check_scope(hit->thread, hit->task))
		return true;
	__sync_fetch_and_add(&hit->cpu->foreign_traps, is_trap);
	__sync_fetch_and_add(&hit->cpu->spent_ns, PROBE_FOREIGN_HIT_NS);
	return false;
}

/* Returns the time. */
static __always_inline __u64 hit_end(const struct hit *hit)
{
	__u64 now_ns = bpf_ktime_get_ns();

	__sync_fetch_and_add(&hit->cpu->spent_ns, clamp(now_ns - hit->start_ns, 0, LONGEST_HIT_NS));
	return now_ns;
}

static __always_inline bool claim(__u32 index)
{
	struct probe_slot *slot = slot_at(index);

	return slot && !slot->is_claimed && !__sync_lock_test_and_set(&slot->is_claimed, 1);
}

__noinline int probe_claim_slot(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	if (claim(cpu))
		return (int)cpu;
	for (__u32 i = 0; i < PROBE_SPARE_SLOTS; i++)
		if (claim(probe_control.cpu_count + i))
			return (int)(probe_control.cpu_count + i);
	return NO_SLOT;
}

static __always_inline __u64 take_stack(const struct hit *hit, void *context,
					struct runtime_array *runtimes, bool is_in_kernel)
{
	__u32 index = probe_claim_slot();
	struct probe_slot *slot = slot_at(index);
	struct trace *trace = trace_begin(context, is_in_kernel, index);

	if (!slot || !trace)
		return LOSS_PROBES_BUSY;
	trace->snapshot.key.process = thread_process(hit->thread, hit->task);
	walk_user_stack(context, runtimes, trace, index);
	probe_set_stack(trace);

	__u64 stack = trace->snapshot.key.stack;

	__sync_lock_test_and_set(&slot->is_claimed, 0);
	return stack;
}

static __always_inline __u64 mix_name(__u64 hash, struct task_struct *task)
{
	const __u64 *words = (const __u64 *)task->comm;

	return hash_mix(hash_mix(hash, words[0]), words[1]);
}

static __always_inline void add_lost(__u32 site, const struct probe_tally *tally)
{
	struct probe_tally *lost = bpf_map_lookup_elem(&dwell_p_lost, &site);

	if (!lost)
		return;
	__sync_fetch_and_add(&lost->count, tally->count);
	__sync_fetch_and_add(&lost->returns, tally->returns);
	__sync_fetch_and_add(&lost->self_ns, tally->self_ns);
	__sync_fetch_and_add(&lost->total_ns, tally->total_ns);
	if (tally->longest_ns > lost->longest_ns)
		lost->longest_ns = tally->longest_ns;
}

static __always_inline void *active_tallies(void)
{
	return probe_control.active_tallies ? (void *)&dwell_p_odd : (void *)&dwell_p_even;
}

static __always_inline void add_to_entry(void *sum, const void *entry)
{
	tally_add(&((struct tally_entry *)sum)->tally, &((const struct tally_entry *)entry)->tally);
}

static __always_inline void complete_entry(void *entry)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);

	if (thread)
		thread_fill_key(thread, task, &((struct tally_entry *)entry)->key);
}

/* Apart, since older kernels allow 512 bytes of stack for all the frames of a chain of calls. */
__noinline int probe_add_tally(const struct tally_key *key, const struct probe_tally *tally)
{
	struct probe_slot *cpu = slot_at(bpf_get_smp_processor_id());

	if (!key || !tally || !cpu)
		return 0;

	/* Linux 6.1 takes no key from an argument's memory. */
	struct tally_key copy = *key;
	struct tally_entry entry = { .tally = *tally };

	if (!count_add(active_tallies(), &copy, &entry, &cpu->new_tallies,
		       (struct count_hooks){ add_to_entry, complete_entry }))
		add_lost(key->site, tally);
	return 0;
}

/* Sets the @key under which it has counted. */
static __always_inline void count_hit(const struct hit *hit, __u64 stack, struct tally_key *key)
{
	__u64 owner =
		hash_mix(hit->thread->cgroup_id + hit->task->self_exec_id, hit->thread->start_ns);

	*key = (struct tally_key){
		.stack = stack,
		.labels = mix_name(mix_name(owner, hit->task), hit->task->group_leader),
		.tid = hit->thread->tid,
		.cpu = bpf_get_smp_processor_id(),
		.site = hit->cookie.site,
	};
	probe_add_tally(key, &one_hit);
}

static __always_inline void count_event(void *context, struct runtime_array *runtimes)
{
	struct hit hit;
	struct tally_key key;

	if (hit_begin(&hit, context, false)) {
		count_hit(&hit, take_stack(&hit, context, runtimes, true), &key);
		hit_end(&hit);
	}
}

SEC("?tracepoint")
int dwell_p_trace(void *context)
{
	count_event(context, &dwell_p_on_trace);
	return PASS_EVENT_ON;
}

SEC("?perf_event")
int dwell_p_fault(void *context)
{
	count_event(context, &dwell_p_on_fault);
	return 0;
}

/* Forgets the calls that were left without a return, by longjmp() or past the kernel's limit: those
 * whose stack pointer is below @sp. */
__noinline int probe_drop_calls(struct open_calls *open, __u64 sp)
{
	for (__u32 i = 0; open && i < MAX_URETPROBES; i++) {
		if (!open->depth || open->calls[(open->depth - 1) % MAX_URETPROBES].sp >= sp)
			break;
		open->depth--;
	}
	return 0;
}

static __always_inline struct open_call *innermost(struct open_calls *open)
{
	__u64 depth = *(volatile __u64 *)&open->depth;

	return depth ? &open->calls[(depth - 1) % MAX_URETPROBES] : NULL;
}

static __always_inline __u64 *function_covered_ns(struct open_calls *open, const struct hit *hit)
{
	return &open->function_covered_ns[hit->cookie.function % PROBE_FUNCTION_SLOTS];
}

static __always_inline struct open_call *open_call(const struct hit *hit,
						   const struct tally_key *key)
{
	struct open_calls *open = bpf_task_storage_get(&dwell_p_calls, hit->task, NULL,
						       BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(hit->task);
	__u64 sp = regs->sp + RETURN_POP_BYTES;

	if (!open)
		return NULL;

	struct open_call *outer = innermost(open);

	/* Two open calls have the same stack pointer only if one has jumped to the other. */
	if (outer && outer->sp <= sp)
		probe_drop_calls(open, sp + !uretprobes_is_tail_call(hit->task, regs));
	if (open->depth >= MAX_URETPROBES)
		return NULL;

	struct open_call *call = &open->calls[open->depth++ % MAX_URETPROBES];

	*call = (struct open_call){ .key = *key,
				    .sp = sp,
				    .covered_ns = open->covered_ns,
				    .function_covered_ns = *function_covered_ns(open, hit) };
	return call;
}

/* A marker, or a function's first instruction. */
SEC("?kprobe")
int dwell_p_enter(void *context)
{
	struct hit hit;
	struct tally_key key;

	if (!hit_begin(&hit, context, true) ||
	    (probe_control.is_narrowed ? hit.cookie.ends_at_narrowing
				       : hit.cookie.begins_at_narrowing))
		return 0;
	count_hit(&hit, take_stack(&hit, context, &dwell_p_on_enter, false), &key);

	struct open_call *call = hit.cookie.is_timed ? open_call(&hit, &key) : NULL;
	__u64 now_ns = hit_end(&hit);

	if (call)
		call->start_ns = now_ns;
	return 0;
}

/* Moves @covered_ns on to @until_ns, and returns how far that is. */
static __always_inline __u64 cover(__u64 *covered_ns, __u64 until_ns)
{
	__u64 new_ns = until_ns - *covered_ns;

	*covered_ns = until_ns;
	return new_ns;
}

static __always_inline void close_call(const struct hit *hit, struct open_calls *open,
				       const struct open_call *call)
{
	__u64 elapsed_ns = hit->start_ns - call->start_ns;
	struct probe_tally tally = {
		.returns = 1,
		.self_ns = cover(&open->covered_ns, call->covered_ns + elapsed_ns),
		.total_ns = cover(function_covered_ns(open, hit),
				  call->function_covered_ns + elapsed_ns),
		.longest_ns = elapsed_ns,
	};

	open->depth--;
	probe_add_tally(&call->key, &tally);
}

/* It also runs for calls that began before the capture, and may run twice for one return. */
SEC("?kprobe")
int dwell_p_return(void *context)
{
	struct hit hit;

	if (!hit_begin(&hit, context, true))
		return 0;

	struct open_calls *open = bpf_task_storage_get(&dwell_p_calls, hit.task, NULL, 0);
	__u64 sp = ((struct pt_regs *)bpf_task_pt_regs(hit.task))->sp;

	if (open) {
		probe_drop_calls(open, sp);

		const struct open_call *call = innermost(open);

		if (call && call->sp == sp && call->key.site == hit.cookie.site)
			close_call(&hit, open, call);
	}
	hit_end(&hit);
	return 0;
}

SEC("?iter/task")
int dwell_p_census(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || !task->mm || (task->pid != task->tgid && task->group_leader->mm))
		return 0;

	struct thread *thread = thread_find(task);
	struct census_record record = { .exe_inode = task->mm->exe_file->f_inode->i_ino,
					.code_pages = task->mm->exec_vm };

	if (thread) {
		record.process = thread_process(thread, task);
		record.tid = task->pid == task->tgid ? thread->pid : thread->tid;
		record.is_in_scope = thread->is_in_scope;
	}
	bpf_seq_write(context->meta->seq, &record, sizeof(record));
	return 0;
}
