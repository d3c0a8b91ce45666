#include "collector/process/loader.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/log.h"

struct open_job {
	struct job job;
	struct loader *loader;
	struct walker walker;
	pid_t ancestors[PROCESS_ANCESTORS];
	struct origin *origin;
	uint64_t address;
	struct file_alias alias;
	struct opened_file opened;
};

static bool may_pass(int error)
{
	return error == -ETIMEDOUT || error == -EBUSY || error == -EPIPE || error == -EMFILE ||
	       error == -ENFILE || error == -ENOMEM || error == -EAGAIN || error == -ECANCELED;
}

/* Every way of finding the file checks that it is the very one that was mapped. */
static int open_origin(struct job *base)
{
	struct open_job *job = (struct open_job *)base;
	struct process *process = job->walker.process;
	const struct origin *origin = job->origin;
	const pid_t pid = (pid_t)process->key.pid, tid = job->walker.tid;
	const pid_t *ancestors = job->ancestors;
	/* A parent may have the same file at that address, and certainly if it was inherited. */
	struct open_request ways[] = {
		{ .pid = tid, .address = job->address },
		{ .pid = pid == tid ? 0 : pid, .address = job->address },
		{ .pid = pid },
		{ .pid = ancestors[0] },
		{ .pid = ancestors[1] },
		{ .pid = ancestors[2] },
		{ .pid = getpid() },
		{ .pid = ancestors[0], .address = job->address },
	};
	int result = -ENOENT;

	for (struct open_request *way = ways; way < ways + COUNT_OF(ways); way++) {
		bool needs_own_lock = way->address && (way->pid == pid || way->pid == tid);

		if (!way->pid)
			continue;
		way->device = origin->device;
		way->inode = origin->inode;
		way->mapped_unix_ns = clock_to_unix_ns(origin->mapped_ns);

		int r = needs_own_lock && process->is_stuck
				? -EBUSY
				: reader_open(job->loader->processes->reader, way, origin->path,
					      &job->opened);

		/* A file system that hangs would hang under every root. */
		if (r == 0 || (r == -ETIMEDOUT && !needs_own_lock))
			return r;
		if (r == -ETIMEDOUT)
			process->is_stuck = true;
		if (may_pass(r))
			result = r;
	}
	return result;
}

static void origin_opened(struct job *base, int result)
{
	auto_free struct open_job *job = (struct open_job *)base;
	struct origin *origin = job->origin;
	struct process *process = job->walker.process;

	origin->is_opening = false;
	if (result < 0)
		log_debug("process %u: cannot open %s, so its code has no stacks or names%s: %s",
			  process->key.pid, origin->path, may_pass(result) ? " for now" : "",
			  strerror(-result));
	if (result == 0)
		origin->file =
			files_add(job->loader->files, &job->opened, &job->alias, origin->path);
	else if (may_pass(result))
		backoff_fail(&origin->retry);
	else
		origin->gone_for = process->key;
	if (process->is_stuck)
		processes_note_read(job->loader->processes, process, -EBUSY);
	origin_drop(origin);
	process_drop(process);
}

static void start_opening(struct loader *loader, const struct walker *walker,
			  const struct mapping *mapping)
{
	struct origin *origin = mapping->origin;
	struct open_job job = {
		.job = { .run = open_origin, .done = origin_opened },
		.loader = loader,
		.walker = *walker,
		.origin = origin,
		.address = mapping->start,
		.alias = { walker->root_id, origin->device, origin->inode,
			   XXH3_64bits(origin->path, strlen(origin->path)) },
	};

	if (origin->path[0] == '[') {
		origin->file = loader->files->vdso ? file_hold(loader->files->vdso) : NULL;
		origin->gone_for = walker->process->key;
		return;
	}
	origin->file = files_find(loader->files, &job.alias);
	if (origin->file)
		return;
	memcpy(job.ancestors, walker->process->ancestors, sizeof(job.ancestors));
	/* Lets a process that was stuck be tried again. */
	process_may_read(process_hold(walker->process));
	origin_hold(origin)->is_opening = true;
	jobs_submit(loader->processes->jobs, xmemdup(&job, sizeof(job)));
}

static bool is_gone(const struct origin *origin, const struct process *process)
{
	return memcmp(&origin->gone_for, &process->key, sizeof(process->key)) == 0;
}

/* If it is ready, the origin has its file or is gone. */
static enum readiness need_file(struct loader *loader, const struct walker *walker,
				const struct mapping *mapping)
{
	const struct origin *origin = mapping->origin;

	if (!origin->file && !is_gone(origin, walker->process) && !origin->is_opening &&
	    !backoff_is_waiting(&origin->retry))
		start_opening(loader, walker, mapping);
	return origin->file || is_gone(origin, walker->process) ? IS_READY
								: readiness_after(&origin->retry);
}

struct module *loader_known_module(const struct origin *origin, const struct process *process)
{
	if (origin->file)
		return origin->file->module;
	return is_gone(origin, process) ? origin->stand_in : NULL;
}

enum readiness loader_need_rule(struct loader *loader, const struct walker *walker,
				const struct mapping *mapping, uint64_t address,
				struct module **module, struct unwind_rule *rule)
{
	struct origin *origin = mapping->origin;
	enum readiness readiness = need_file(loader, walker, mapping);

	*rule = (struct unwind_rule){ 0 };
	if (origin->file)
		readiness = files_need_rule(loader->files, origin->file,
					    address - mapping->start + mapping->offset, rule);
	if (readiness == IS_COMING)
		return readiness;
	if (!loader_known_module(origin, walker->process) && !origin->stand_in)
		origin->stand_in = modules_get(loader->files->modules, origin->path, NULL, 0);
	*module = loader_known_module(origin, walker->process) ?: origin->stand_in;
	return readiness;
}

enum readiness loader_need_module(struct loader *loader, const struct walker *walker,
				  const struct mapping *mapping)
{
	enum readiness readiness = need_file(loader, walker, mapping);
	struct file *file = mapping->origin->file;

	return file ? files_need_module(loader->files, file) : readiness;
}

enum readiness loader_need_build_id(struct loader *loader, const struct walker *walker,
				    const struct space *space)
{
	struct process *process = walker->process;
	const struct mapping *mapping =
		process->build_id ? NULL : space_find(space, process->exe_address);

	if (!mapping || !mapping->origin)
		return IS_READY;

	enum readiness readiness = loader_need_module(loader, walker, mapping);
	const struct file *file = mapping->origin->file;

	if (readiness == IS_READY)
		process->build_id =
			atom_get(loader->processes->atoms, file ? file->module->build_id : "");
	return readiness;
}
