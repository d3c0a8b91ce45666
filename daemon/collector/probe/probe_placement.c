#include "collector/probe/probe_placement.h"

#include <errno.h>

struct placed_file {
	uint64_t inode; /* an overlay's device differs between stat() and a mapping */
	bool is_by_process;
	union probe_cookie role;
};

/* A probe stays with its process across exec. */
struct probed_process_key {
	uint64_t pid, start_ns;
};

struct placed_process {
	pid_t pid;
	uint64_t exec_id, code_pages; /* when its mappings were last read */
	uint32_t mapped, probed;      /* a bit for each file */
	bool is_met;                  /* in the census that is being listed */
	struct probe_links links;
};

_Static_assert(PROBE_MAX_EVENTS <= 32, "each event may have its own file");

static uint32_t read_mapped_files(struct placement *placement, pid_t pid)
{
	struct scan scan = { 0 };
	uint32_t mapped = 0;
	int r = reader_scan(placement->reader, pid, &scan);

	placement->has_left_out |= r < 0 && r != -ESRCH && r != -ENOENT;
	array_foreach(mapping, &scan.mappings)
		for (size_t i = 0; i < placement->files.count; i++)
			mapped |= (uint32_t)(mapping->inode == placement->files.items[i].inode)
				  << i;
	scan_clear(&scan);
	return mapped;
}

static void meet(struct placement *placement, const struct census_record *record)
{
	struct probed_process_key key = { record->process.pid, record->process.start_ns };
	struct placed_process *process = map_put(&placement->processes, &key, NULL);

	process->pid = (pid_t)key.pid;
	if (process->code_pages != record->code_pages ||
	    process->exec_id != record->process.exec_id)
		process->mapped = read_mapped_files(placement, (pid_t)record->tid);
	process->exec_id = record->process.exec_id;
	process->code_pages = record->code_pages;
	process->is_met = true;
	/* The kernel ties a process's probe to its main thread. */
	placement->has_left_out |= record->tid != key.pid && process->mapped;
}

static void retire(struct placement *placement, struct placed_process *process)
{
	placement->link_count -= probe_links_count(&process->links);
	probe_links_move(&placement->retired, &process->links);
}

static int take_census(struct placement *placement)
{
	placement->is_listed = false;
	return probe_programs_take_census(placement->programs, &placement->census);
}

/* Brings the processes into line with the census. It reads the mappings of each new one, so it is
 * left until they are needed. */
static void list_processes(struct placement *placement)
{
	if (placement->is_listed)
		return;
	array_foreach(record, &placement->census.records)
		if (record->is_in_scope)
			meet(placement, record);
	map_foreach(struct placed_process, process, &placement->processes) {
		if (process->is_met) {
			process->is_met = false;
			continue;
		}
		retire(placement, process);
		map_remove(&placement->processes, map_key(&placement->processes, process));
	}
	placement->is_listed = true;
}

static int attach_process(struct placement *placement, struct placed_process *process, size_t file)
{
	size_t before = probe_links_count(&process->links);

	if (placement->link_count >= PLACEMENT_MAX_LINKS) {
		placement->has_left_out = true;
		return 0;
	}

	int r = probe_links_add_file(&process->links, placement->programs, placement->targets, file,
				     process->pid, placement->files.items[file].role);

	placement->link_count += probe_links_count(&process->links) - before;
	process->probed |= 1U << file;
	if (r == -ESRCH)
		return 0;
	placement->has_left_out |= r < 0;
	return r;
}

/* Returns the first error. */
static int attach_processes(struct placement *placement, size_t file)
{
	int first = 0;

	map_foreach(struct placed_process, process, &placement->processes) {
		bool is_wanted =
			process->mapped & 1U << file || process->pid == placement->expected_pid;
		int r = is_wanted && !(process->probed & 1U << file)
				? attach_process(placement, process, file)
				: 0;

		first = first ?: r;
	}
	return first;
}

/* The census tells every process's program. Of libraries it tells nothing, and processes out of
 * scope are not looked into; but one that is in use at all is likely to be in wider use. */
static bool is_used_outside(struct placement *placement, size_t file)
{
	bool is_used = false;

	if (placement->is_all_in_scope)
		return false;
	if (placement->targets->files.items[file].is_program) {
		array_foreach(record, &placement->census.records)
			is_used |= !record->is_in_scope &&
				   record->exe_inode == placement->files.items[file].inode;
		return is_used;
	}
	list_processes(placement);
	map_foreach(struct placed_process, process, &placement->processes)
		is_used |= (process->mapped & 1U << file) != 0;
	return is_used;
}

static int start_file(struct placement *placement, size_t index)
{
	struct placed_file *file = &placement->files.items[index];

	file->is_by_process = is_used_outside(placement, index);
	if (!file->is_by_process)
		return probe_links_add_file(&placement->whole_files, placement->programs,
					    placement->targets, index, PROBE_ALL_PROCESSES,
					    (union probe_cookie){ .ends_at_narrowing = true });
	placement->is_by_process = true;
	list_processes(placement);
	return attach_processes(placement, index);
}

static int explain_failure(struct buffer *problem, int error, const char *what)
{
	/* The kernel's own ENOTSUPP. */
	enum {
		NOT_SUPPORTED = 524
	};

	if (error == -NOT_SUPPORTED || error == -EOPNOTSUPP) {
		buffer_printf(problem,
			      "The kernel cannot put a probe on %s, or on the first instruction of "
			      "one of its functions; choose others.",
			      what);
		return -EINVAL;
	}
	buffer_printf(problem, "Cannot probe %s: %s%s.", what, strerror(-error),
		      error == -EPERM || error == -EACCES ? "; give dwell CAP_SYS_ADMIN" : "");
	return error;
}

int placement_start(struct placement *placement, struct buffer *problem)
{
	const struct targets *targets = placement->targets;

	placement->processes = MAP_OF(struct probed_process_key, struct placed_process);
	for (size_t i = 0; i < targets->sites.count; i++) {
		const struct target_site *site = &targets->sites.items[i];
		int r = site->kind == SITE_TRACEPOINT || site->kind == SITE_PAGE_FAULT
				? probe_links_add_event(&placement->events, placement->programs,
							targets, i)
				: 0;

		if (r < 0)
			return explain_failure(problem, r, site->name);
	}
	array_foreach(file, &targets->files) {
		struct file_stamp stamp = { 0 };

		file_stamp_read(file->fd, &stamp);
		array_push(&placement->files, (struct placed_file){ .inode = stamp.id.inode });
	}
	for (size_t i = 0; i < targets->files.count; i++) {
		int r = (i == 0 ? take_census(placement) : 0) ?: start_file(placement, i);

		if (r < 0)
			return explain_failure(problem, r, targets->files.items[i].path);
	}
	return 0;
}

void placement_update(struct placement *placement)
{
	bool narrows = probe_links_count(&placement->whole_files) && !placement->is_all_in_scope &&
		       probe_programs_sum_cpus(placement->programs).foreign_traps >
			       PLACEMENT_MAX_FOREIGN_TRAPS;

	if ((!narrows && !placement->is_by_process) || take_census(placement) < 0)
		return;
	list_processes(placement);
	for (size_t i = 0; i < placement->files.count; i++) {
		struct placed_file *file = &placement->files.items[i];

		if (narrows && !file->is_by_process)
			*file = (struct placed_file){ file->inode,
						      true,
						      { .begins_at_narrowing = true } };
		if (file->is_by_process)
			attach_processes(placement, i);
	}
	if (narrows) {
		placement->programs->control->is_narrowed = true;
		placement->is_by_process = true;
		probe_links_move(&placement->retired, &placement->whole_files);
	}
	probe_links_clear(&placement->retired);
}

void placement_clear(struct placement *placement)
{
	probe_links_move(&placement->retired, &placement->events);
	probe_links_move(&placement->retired, &placement->whole_files);
	map_foreach(struct placed_process, process, &placement->processes)
		retire(placement, process);
	probe_links_clear(&placement->retired);
	map_clear(&placement->processes);
	array_free(&placement->files);
	array_free(&placement->census.records);
}
