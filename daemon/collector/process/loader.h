/* From a process's mapping to its file, its module and its unwind table. Nothing is opened or
 * parsed until a walk needs it. */
#pragma once

#include "collector/process/processes.h"

struct loader {
	struct processes *processes;
	struct files *files;
};

/* The thread for whose walk something is needed. */
struct walker {
	struct process *process;
	pid_t tid;
	uint64_t root_id;
};

/* Starts whatever a step from @address, in this @mapping of a file, still lacks. Unless it returns
 * IS_COMING, *@module is the one to name in frames. If IS_READY, *@rule is the rule there. */
enum readiness loader_need_rule(struct loader *loader, const struct walker *walker,
				const struct mapping *mapping, uint64_t address,
				struct module **module, struct unwind_rule *rule);

/* Starts whatever it takes to know the module of this @mapping of a file. */
enum readiness loader_need_module(struct loader *loader, const struct walker *walker,
				  const struct mapping *mapping);

/* Finds the build ID of the walker's executable, which is mapped in @space. */
enum readiness loader_need_build_id(struct loader *loader, const struct walker *walker,
				    const struct space *space);

/* Returns the module that @origin has for @process, if that is known for good. Starts nothing. */
struct module *loader_known_module(const struct origin *origin, const struct process *process);

/* Added to an address in @mapping, gives its frame. */
static inline uint64_t loader_frame_bias(const struct mapping *mapping, const struct module *module)
{
	return ((uint64_t)module->id << FRAME_OFFSET_BITS) + mapping->offset - mapping->start;
}
