/* A thread's user registers, and all else that differs between architectures. */
#pragma once

#include "abi/records.h"
#include "common/kernel.h"

enum {
	STACK_GUESS_BYTES = 32 << 10,
	STACK_PLAUSIBLE_BYTES = 64 << 20,
	MAX_SYSTEM_CALL = 4096,
	/* A perf event's context begins with the interrupted registers, in the order of ptrace. */
	SAMPLE_PC_WORD = UNWIND_ARM64 ? 32 : 16,
};

struct system_call {
	long number; /* negative outside of one */
	__u64 arguments[4], stack_pointer;
};

#ifdef __TARGET_ARCH_arm64

enum {
	PSR_MODE32_BIT = 0x10,
	NR_RT_SIGRETURN = 139,
};

static __always_inline bool registers_are_64_bit(struct pt_regs *regs)
{
	return !(regs->pstate & PSR_MODE32_BIT);
}

static __always_inline struct system_call registers_get_call(struct pt_regs *regs)
{
	return (struct system_call){ regs->syscallno,
				     { regs->orig_x0, regs->regs[1], regs->regs[2], regs->regs[3] },
				     regs->sp };
}

static __always_inline __u64 registers_get_pc(struct pt_regs *regs)
{
	return regs->pc;
}

/* Returns the function that was called from just before @return_address, or 0 if not by name. */
static __always_inline __u64 kernel_call_target(__u64 return_address)
{
	const __u32 branch_and_link = 0x25;
	__u32 instruction = 0;

	bpf_probe_read_kernel(&instruction, sizeof(instruction), (void *)return_address - 4);
	if (instruction >> 26 != branch_and_link)
		return 0;
	return return_address - 4 + ((__s64)(__s32)(instruction << 6) >> 4);
}

static __always_inline void registers_read(struct pt_regs *regs, struct walk *walk)
{
	bpf_core_read(walk->registers, sizeof(regs->regs), &regs->regs);
	walk->registers[UNWIND_SP] = regs->sp;
	walk->pc = regs->pc;
	/* That system call is the signal trampoline's last instruction. */
	walk->is_return = regs->syscallno == NR_RT_SIGRETURN;
}

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

/* For a task whose address the verifier takes for a number. */
static __always_inline __u64 task_probe_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}

/* At a function's first instruction its caller is in the link register only, and the kernel's
 * unwinder misses it. Puts the caller in the place of the probed function. */
static __always_inline void kprobe_recover_caller(struct pt_regs *regs, struct stack *stack)
{
	stack->frames[0] = regs->regs[UNWIND_ARM64_LR] - 1;
}

#else

enum {
	USER32_CS = 0x23
};

static __always_inline bool registers_are_64_bit(struct pt_regs *regs)
{
	return (__u16)BPF_CORE_READ_BITFIELD_PROBED(regs, cs) != USER32_CS;
}

static __always_inline struct system_call registers_get_call(struct pt_regs *regs)
{
	return (struct system_call){ (long)regs->orig_ax,
				     { regs->di, regs->si, regs->dx, regs->r10 },
				     regs->sp };
}

static __always_inline __u64 registers_get_pc(struct pt_regs *regs)
{
	return regs->ip;
}

static __always_inline __u64 kernel_call_target(__u64 return_address)
{
	const __u8 call = 0xe8;
	__u64 code = 0;

	bpf_probe_read_kernel(&code, sizeof(code), (void *)return_address - sizeof(code));
	return (__u8)(code >> 24) == call ? return_address + ((__s64)code >> 32) : 0;
}

static __always_inline void registers_read(struct pt_regs *regs, struct walk *walk)
{
	__u64 *to = walk->registers;

	to[0] = regs->ax, to[1] = regs->dx, to[2] = regs->cx, to[3] = regs->bx;
	to[4] = regs->si, to[5] = regs->di, to[6] = regs->bp, to[7] = regs->sp;
	to[8] = regs->r8, to[9] = regs->r9, to[10] = regs->r10, to[11] = regs->r11;
	to[12] = regs->r12, to[13] = regs->r13, to[14] = regs->r14, to[15] = regs->r15;
	walk->pc = regs->ip;
	/* A system call leaves its return address in rcx, and may end its function. */
	walk->is_return = (long)regs->orig_ax >= 0 && to[2] == walk->pc;
}

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

/* For a task whose address the verifier takes for a number. */
static __always_inline __u64 task_probe_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

/* The caller is on the stack, where the kernel's unwinder finds it. */
static __always_inline void kprobe_recover_caller(struct pt_regs *regs, struct stack *stack)
{
	(void)regs, (void)stack;
}

#endif

static __always_inline bool sample_is_in_kernel(const __s64 *context)
{
	return context[SAMPLE_PC_WORD] < 0;
}

/* Returns whether @task is in a system call of the native kind. Leaves @call as it is unless the
 * task has come from 64-bit user code. */
static __always_inline bool system_call_read(struct task_struct *task, struct system_call *call)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	if (task->flags & (PF_KTHREAD | PF_EXITING | PF_IO_WORKER) || !registers_are_64_bit(regs))
		return false;
	*call = registers_get_call(regs);
	return call->number >= 0 && call->number < MAX_SYSTEM_CALL;
}

/* Starts a walk at the thread's user registers. Returns WALK_GOES_ON, or why there is none. */
static __always_inline enum walk_end user_walk_start(struct task_struct *task, struct walk *walk)
{
	/* Inside exec the registers may belong to one program and the memory to the next. */
	if ((task->flags & (PF_KTHREAD | PF_EXITING)) || task_is_in_exec(task))
		return WALK_KERNEL_ONLY;

	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	registers_read(regs, walk);
	walk->known = -1;
	walk->is_guessed = 0;
	/* The kernel's threads in a process, such as io_uring's, never had a user address. */
	if (!walk->pc)
		return WALK_KERNEL_ONLY;
	return registers_are_64_bit(regs) ? WALK_GOES_ON : WALK_UNSUPPORTED;
}

/* Completes @context, whose walk is set, for user space. */
static __always_inline void user_context_complete(struct task_struct *task,
						  struct user_context *context)
{
	/* The main thread's stack ends at its arguments; C libraries put another thread's control
	 * block right above its stack. A top below the stack pointer wraps to a huge distance. */
	__u64 sp = context->walk.registers[UNWIND_SP];
	__u64 main_bytes = task->mm->start_stack - sp,
	      thread_bytes = task_thread_pointer(task) - sp;
	__u64 bytes = main_bytes < thread_bytes ? main_bytes : thread_bytes;

	context->thread_pointer = task_thread_pointer(task);
	context->stack_bytes = bytes < STACK_PLAUSIBLE_BYTES ? bytes : STACK_GUESS_BYTES;
	context->root_id = hash_mix(hash_mix(0, (__u64)BPF_CORE_READ(task, fs, root.mnt)),
				    (__u64)BPF_CORE_READ(task, fs, root.dentry));
}
