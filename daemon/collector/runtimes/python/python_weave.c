#include "collector/runtimes/python/python_weave.h"

#include <stdbool.h>
#include <string.h>

struct weave {
	const __u64 *python, *python_end; /* what has yet to be placed */
	bool has_begun;
	__u64 out[MAX_FRAMES];
	size_t count;
};

static bool is_evaluator(uint8_t role)
{
	return role == PYTHON_ROLE_EVALUATOR || role == PYTHON_ROLE_SINGLE_EVALUATOR;
}

static void place_group(struct weave *weave, uint8_t role)
{
	while (weave->python < weave->python_end) {
		__u64 frame = *weave->python++;

		if (frame == PYTHON_ENTRY)
			break;
		weave->out[weave->count++] = frame;
		weave->has_begun = true;
		if (role == PYTHON_ROLE_SINGLE_EVALUATOR)
			break;
	}
}

static void place_rest(struct weave *weave)
{
	while (weave->python < weave->python_end)
		place_group(weave, PYTHON_ROLE_EVALUATOR);
}

/* Whether the innermost evaluator has yet to link its frame, or has already unlinked it. */
static bool is_between_frames(const struct weave *weave, const uint8_t *roles, size_t count)
{
	size_t evaluators = 0, groups = 0;
	bool is_single = false;

	for (size_t i = 0; i < count; i++) {
		if (roles[i] == PYTHON_ROLE_GREENLET && evaluators)
			return false;
		evaluators += is_evaluator(roles[i]);
		is_single |= roles[i] == PYTHON_ROLE_SINGLE_EVALUATOR;
	}
	for (const __u64 *frame = weave->python; frame < weave->python_end; frame++)
		groups += is_single || *frame == PYTHON_ENTRY;
	return evaluators == groups + 1 && (is_evaluator(roles[0]) || is_evaluator(roles[1]));
}

void python_weave(struct stack *stack, const uint8_t *roles)
{
	struct stack_shape *shape = &stack->shape;
	size_t native = shape->kernel_count, end = stack_frame_count(shape), outermost = end;
	struct weave weave = { .python = stack->frames + native };

	while (native < end && frame_runtime_id(stack->frames[native]) == RUNTIME_python)
		native++;
	weave.python_end = stack->frames + native;
	if (weave.python < weave.python_end && *weave.python == PYTHON_AT_GIL)
		weave.out[weave.count++] = *weave.python++;

	bool is_cut = weave.python < weave.python_end && weave.python_end[-1] == PYTHON_CUT;
	bool is_whole = !is_cut && shape->end == WALK_ROOT;

	weave.python_end -= is_cut;
	/* With nothing to show for it, the native stack is the better one. */
	is_cut &= weave.python < weave.python_end;

	bool skips = is_whole && end - native > 1 &&
		     is_between_frames(&weave, roles + native, end - native);

	for (size_t i = native; is_whole && i < end; i++)
		outermost = is_evaluator(roles[i]) ? i : outermost;
	for (size_t i = native; i < end && !(is_cut && weave.python == weave.python_end); i++) {
		bool has_more = weave.python < weave.python_end;

		if (has_more && is_evaluator(roles[i]) && !skips)
			place_group(&weave, roles[i]);
		else if (!has_more || !weave.has_begun || roles[i] != PYTHON_ROLE_INTERPRETER)
			weave.out[weave.count++] = stack->frames[i];
		skips &= !is_evaluator(roles[i]);
		if (i == outermost)
			place_rest(&weave);
	}
	place_rest(&weave);
	memcpy(stack->frames + shape->kernel_count, weave.out, weave.count * sizeof(__u64));
	shape->user_count = weave.count;
	if (is_cut)
		shape->end = WALK_TOO_DEEP;
}
