/* The programs of each runtime's object. A tail call reaches only a program of the caller's own
 * type and hook, so there is one for each section that a walking program has. None is ever
 * attached. The daemon's runtime_programs.c says what dwell_tp_btf is for. */
#include "abi/probe_maps.h"
#include "runtimes/runtime.h"

char dwell_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings SEC(RUNTIME_SETTINGS_SECTION) = { 0 };

static __always_inline bool is_caller(void *context, __u32 slot)
{
	const struct trace *trace = trace_for(slot);

	return trace && trace->call.context == (__u64)context;
}

/* A tail call passes only the context. A capture's trace is in whichever slot its hit could claim.
 */
static __always_inline int enter(void *context, __u32 source)
{
	if (settings.probe_cpu_count) {
		source = bpf_get_smp_processor_id();
		for (__u32 i = 0; !is_caller(context, source); i++) {
			if (i == PROBE_SPARE_SLOTS)
				return 0;
			source = settings.probe_cpu_count + i;
		}
	}
	runtime_run(source);
	return 0;
}

SEC("?perf_event")
int dwell_r_sample(void *context)
{
	return enter(context, SOURCE_SAMPLE);
}

SEC("?dwell_tp_btf/sched_waking")
int dwell_r_waking(void *context)
{
	return enter(context, SOURCE_WAKER);
}

SEC("?dwell_tp_btf/sched_exit_tp")
int dwell_r_resume(void *context)
{
	return enter(context, SOURCE_WAIT);
}

SEC("?kprobe")
int dwell_r_kprobe(void *context)
{
	return enter(context, SOURCE_WAIT);
}

/* Only captures have such a program. */
SEC("?tracepoint")
int dwell_r_trace(void *context)
{
	return enter(context, SOURCE_COUNT);
}
