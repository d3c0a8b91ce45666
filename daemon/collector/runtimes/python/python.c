#include "collector/runtimes/python/python.h"

#include <glib.h>

#include "collector/runtimes/python/python_layout.h"
#include "collector/runtimes/python/python_weave.h"

enum {
	FIRST_WITH_INLINED_CALLS = 0x030b
};

bool python_find_process(const struct space *space, const struct process *process,
			 struct python_process *python)
{
	array_foreach(mapping, &space->mappings) {
		const struct module *module =
			mapping->origin ? loader_known_module(mapping->origin, process) : NULL;
		const struct python_build *build = module ? module->python : NULL;
		uint64_t at = build ? build->evaluator[0].start - mapping->offset : UINT64_MAX;

		if (at < mapping->end - mapping->start &&
		    python_layout_for(build, &python->layout)) {
			python->runtime = mapping->start + at + build->runtime_distance;
			return true;
		}
	}
	return false;
}

static enum python_role role_of(const struct namer *namer, uint64_t frame)
{
	const struct frame_name *name = namer_find(namer, frame);

	if (!name)
		return PYTHON_ROLE_NONE;

	const struct python_build *build = name->module->python;
	const char *file = basename(name->module->path);
	size_t count = name->place.line_count;

	if (!build)
		return g_str_has_prefix(file, "_greenlet.") ? PYTHON_ROLE_GREENLET
							    : PYTHON_ROLE_NONE;
	for (int i = 0; i < PYTHON_EVALUATOR_PARTS; i++)
		if ((frame & FRAME_OFFSET_MASK) - build->evaluator[i].start <
		    build->evaluator[i].size)
			return build->version < FIRST_WITH_INLINED_CALLS
				       ? PYTHON_ROLE_SINGLE_EVALUATOR
				       : PYTHON_ROLE_EVALUATOR;
	/* A program that has the interpreter linked in has functions of its own in that file. */
	return strstr(file, "python") || (count && strstr(name->place.lines[count - 1].name, "Py"))
		       ? PYTHON_ROLE_INTERPRETER
		       : PYTHON_ROLE_NONE;
}

static void arrange(const struct runtimes *runtimes, struct stack *stack)
{
	uint8_t roles[MAX_FRAMES] = { 0 };

	for (size_t i = stack->shape.kernel_count; i < stack_frame_count(&stack->shape); i++)
		roles[i] = role_of(runtimes->python_sites.namer, stack->frames[i]);
	python_weave(stack, roles);
}

static const struct object_line *name_anywhere(const struct runtimes *runtimes, uint64_t frame)
{
	static const struct object_line gil = { PYTHON_GIL_NAME, PYTHON_GIL_NAME, "", 0, 0 };

	return frame == PYTHON_AT_GIL ? &gil : python_sites_find(&runtimes->python_sites, frame);
}

const struct runtime python_runtime = {
	.frame_type = "cpython",
	.module = "[python]",
	.kind = FRAME_INTERPRETED,
	.unnamed = "[python]",
	.arrange = arrange,
	.name_anywhere = name_anywhere,
};
