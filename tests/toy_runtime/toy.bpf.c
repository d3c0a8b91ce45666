/* The kernel's part of the toy runtime. */
#include "runtimes/runtime.h"

static __always_inline int toy_stack_word(struct trace *trace, __u64 address, __u64 *word)
{
	(void)trace;
	return bpf_probe_read_user(word, sizeof(*word), (void *)address);
}

static __always_inline void toy_add_frame(struct trace *trace, __u64 number);

#include "toy_step.h"

static __always_inline void toy_add_frame(struct trace *trace, __u64 number)
{
	runtime_add_frame(trace, frame_of_runtime(RUNTIME_TOY, number | TOY_IN_KERNEL));
}

__noinline int runtime_run(__u32 source)
{
	struct trace *trace = trace_for(source);

	if (!trace || trace->call.task != RUNTIME_STEP)
		return 0;

	const __u64 *frame_bytes = runtime_process_words(trace, RUNTIME_TOY);

	if (frame_bytes)
		trace->record.stack.shape.end =
			toy_step(trace, &trace->unwinder.walk, *frame_bytes);
	return 0;
}
