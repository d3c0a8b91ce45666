/* What uprobes have done to a thread's registers and stack. */
#pragma once

#include "common/kernel.h"
#include "unwind/uretprobes.h"

enum {
	/* From the stack pointer at a function's first instruction to that after its return. */
	RETURN_POP_BYTES = UNWIND_ARM64 ? 0 : 8,
	STEP_SLOT_BYTES = UNWIND_ARM64 ? 8 : 128,
};

/* Fills @list and returns its count. If the thread is running a probed instruction's copy, this
 * also moves @walk to the original. */
static __always_inline __u32 uretprobes_read(struct task_struct *task, struct walk *walk,
					     struct uretprobe list[MAX_URETPROBES])
{
	if (!bpf_core_field_exists(task->utask))
		return 0;

	struct uprobe_task *probed = task->utask;

	if (!probed)
		return 0;
	if (probed->active_uprobe && walk->pc - probed->xol_vaddr < STEP_SLOT_BYTES)
		walk->pc += probed->vaddr - probed->xol_vaddr;

	struct return_instance *instance = probed->return_instances;
	__u64 trampoline = task->mm->uprobes_state.xol_area->vaddr;
	__u32 count = 0;

	for (; count < MAX_URETPROBES && instance; instance = instance->next)
		list[count++] = (struct uretprobe){ instance->stack + RETURN_POP_BYTES,
						    instance->orig_ret_vaddr, trampoline };
	return count;
}

static __always_inline __u64 uretprobes_bytes(__u64 count)
{
	count = opaque(count);
	return (count < MAX_URETPROBES ? count : MAX_URETPROBES) * sizeof(struct uretprobe);
}

/* At a function's first instruction: whether a function with a return probe has jumped to it. */
static __always_inline bool uretprobes_is_tail_call(struct task_struct *task, struct pt_regs *regs)
{
	__u64 return_address = 0;

#if UNWIND_ARM64
	return_address = regs->regs[UNWIND_ARM64_LR];
#else
	bpf_probe_read_user(&return_address, sizeof(return_address), (void *)regs->sp);
#endif
	return bpf_core_field_exists(task->utask) &&
	       return_address == task->mm->uprobes_state.xol_area->vaddr;
}
