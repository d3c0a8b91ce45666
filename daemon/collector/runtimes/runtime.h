/* Language runtimes, whose frames no file's symbols name. Each is one file that defines a struct
 * runtime, and one row of runtime_table.
 *
 * Generated frames (stack.h) mean something only within one process, and are named anew for each
 * window:
 *
 *   want() for each frame -> flush() -> until !is_busy() -> name() for each frame
 *
 * All hooks run on the collector's thread, and leave whatever can block to a job. */
#pragma once

#include "collector/process/loader.h"
#include "collector/runtimes/python/python_sites.h"
#include "profile/profile.h"

struct runtimes;

/* A runtime in one process: the first member of the runtime's own struct. */
struct runtime_process {
	const struct runtime *runtime;
	struct runtimes *runtimes;
	struct process *process; /* held; it has no space once it has ended */
};

/* Words that `dwell record` puts in a variable of its command's environment. */
struct runtime_flag {
	const char *variable, *words;
	/* They go before the user's own words, unless those hold this text. If it is NULL, a
	 * variable that is set stays as it is. */
	const char *unless;
	/* Matches the names of the programs that it has write a perf map to /tmp, or is NULL. */
	const char *map_writer;
	bool needs_writable_directory;
};

struct runtime {
	/* What its frames store as their runtime. Its advice is in profile/runtime_notes.c. */
	const char *frame_type;
	/* The module of its frames, such as "[node]". Profiles keep it, so it never changes. */
	const char *module;
	/* FRAME_INTERPRETED or FRAME_GENERATED. A process has at most one runtime of each kind. */
	enum frame_kind kind;
	const char *unnamed; /* stands for a frame without a name */

	struct runtime_flag flags[2];
	/* Removes what those have left in the working directory. May be NULL. */
	void (*clean_up)(const struct profile *recorded);

	/* An interpreter's frames mean the same in every process, and it has only these two hooks.
	 * The first puts them in their places among a stack's native frames. */
	void (*arrange)(const struct runtimes *runtimes, struct stack *stack);
	const struct object_line *(*name_anywhere)(const struct runtimes *runtimes, uint64_t frame);

	/* Whether this is one of its mappings. Only the path is known: attach() can read the file.
	 * Asked of all mappings whenever those of a sampled process have changed. */
	bool (*detect)(const struct mapping *mapping);
	size_t process_bytes; /* of its own struct, which starts as zeroes */
	void (*attach)(struct runtime_process *process, const struct mapping *mapping);
	/* Called when the mappings have changed since attach(). May be NULL. */
	void (*notice)(struct runtime_process *process);
	/* Not called while is_working(). */
	void (*detach)(struct runtime_process *process);
	/* Whether a job refers to the process. */
	bool (*is_working)(const struct runtime_process *process);
	/* Called a few times a second. May be NULL. */
	void (*tidy)(struct runtime_process *process, uint64_t now_ns);

	void (*want)(struct runtime_process *process, uint64_t frame, bool is_occupied);
	void (*flush)(struct runtime_process *process);
	/* Whether the window should wait. It does so for a few seconds at most. */
	bool (*is_busy)(const struct runtime_process *process);
	/* Returns NULL for a frame without a name. The line holds until the next call of a hook. */
	const struct object_line *(*name)(struct runtime_process *process, uint64_t frame);
	/* Ends a stack, whose frames have their names, where its walk may have skipped callers. */
	void (*trim)(struct runtime_process *process, struct stack *stack);
};

/* Ends with NULL. Of two runtimes of one kind in a process, the earlier one is used. */
extern const struct runtime *const runtime_table[];

/* What the runtimes may use, and the processes that have one. */
struct runtimes {
	struct loader *loader; /* leads to processes, files, atoms, the reader and their jobs */
	struct spawner *spawner;
	struct jobs *jobs;
	struct map processes;
	struct python_sites python_sites;
	size_t used_bytes, limit_bytes; /* which each runtime charges its own memory to */
	bool may_attach;                /* --jvm-attach */
	uint64_t flushed_until_ns;      /* the end of the latest window that has asked for names */
	bool wants_cut; /* to let go of a file that may be in the way of an unmount */
};

void runtimes_init(struct runtimes *runtimes, struct loader *loader, struct spawner *spawner,
		   struct jobs *jobs, size_t limit_bytes);
/* Call once the jobs have ended. */
void runtimes_clear(struct runtimes *runtimes);

/* Attaches the runtimes that @process has. Costs nothing unless its mappings have changed. */
void runtimes_examine(struct runtimes *runtimes, struct process *process);
/* Returns whether there are processes for which it must be called a few times a second. */
bool runtimes_tidy(struct runtimes *runtimes, uint64_t now_ns);
/* Detaches from the processes that nobody else holds and that have not been alive since @before_ns.
 */
void runtimes_forget(struct runtimes *runtimes, uint64_t before_ns);

/* Takes any user frames, and skips those of files. @is_occupied says that a thread has been waiting
 * in them since before the window began. */
void runtimes_want(struct runtimes *runtimes, struct process *process, const __u64 *frames,
		   size_t count, bool is_occupied);
void runtimes_flush(struct runtimes *runtimes, uint64_t until_ns);
bool runtimes_are_busy(const struct runtimes *runtimes);
/* Puts a stack in the order in which it is shown, and cuts off what is in doubt. */
void runtimes_arrange(const struct runtimes *runtimes, const struct process *process,
		      struct stack *stack);
/* Returns the location of a runtime's @frame. */
uint32_t runtimes_intern(struct runtimes *runtimes, const struct process *process, uint64_t frame,
			 struct profile *profile);
