#include "server/render/call_site.h"

#include <string.h>

#include "profile/system_module.h"

static const char *const scheduler_functions[] = {
	"__schedule",         "schedule",       "preempt_schedule", "io_schedule",
	"finish_task_switch", "context_switch", "__cond_resched",   NULL,
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes &&
	       (*text != **prefixes || strncmp(text, *prefixes, strlen(*prefixes)) != 0))
		prefixes++;
	return *prefixes;
}

/* How likely a person is to know a frame. */
enum familiarity {
	OF_SCHEDULER,
	OF_KERNEL,
	OF_SYSTEM,
	OF_PROGRAM,
	OF_SCRIPT, /* the native frames around it are then its runtime's */
};

static enum familiarity judge(const struct frame *frame)
{
	if (*frame->name == '[')
		return OF_SCHEDULER;
	if (frame->kind == FRAME_KERNEL)
		return starts_with_any(frame->name, scheduler_functions) ? OF_SCHEDULER : OF_KERNEL;
	if (frame->kind != FRAME_NATIVE)
		return OF_SCRIPT;
	if (system_module_has_frame(frame->module, frame->name))
		return OF_SYSTEM;
	return OF_PROGRAM;
}

struct call_site call_site_find(const struct frame *const *stack, size_t depth)
{
	struct call_site found = { 0 };
	enum familiarity best = OF_SCHEDULER;

	for (size_t i = 0; i < depth; i++) {
		enum familiarity familiarity = judge(stack[i]);

		if (familiarity >= best) {
			found = (struct call_site){ familiarity > best ? i : found.outermost,
						    .site = i };
			best = familiarity;
		} else if (familiarity == OF_KERNEL) {
			found.kernel = i;
		} else if (familiarity == OF_SYSTEM &&
			   (!found.library || judge(stack[i - 1]) > OF_SYSTEM)) {
			found.library = i;
		}
	}
	return found;
}
