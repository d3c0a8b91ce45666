#include "collector/process/images.h"

#include <errno.h>

/* Nothing reports munmap() or mremap(), so a process whose code has changed is scanned again. */
#define RESCAN_INTERVAL_NS (5 * NS_PER_S)
/* An exec is reported a moment before the sweep can see its image. */
#define UNSWEPT_GRACE_NS NS_PER_S

struct scan_job {
	struct job job;
	struct images *images;
	struct image *image;
	pid_t tid;
	uint64_t began_ns, finished_ns;
	struct scan scan;
};

void images_init(struct images *images, struct atoms *atoms, struct reader *reader,
		 struct jobs *jobs)
{
	*images = (struct images){ .atoms = atoms,
				   .reader = reader,
				   .jobs = jobs,
				   .by_key = MAP_OF(struct image_key, void *),
				   .live_by_pid = MAP_OF(uint32_t, void *) };
}

static void remove_image(struct images *images, struct image *image)
{
	map_remove(&images->by_key, &image->key);
	space_drop(image->space);
	atom_drop(image->exe);
	atom_drop(image->build_id);
	free(image);
}

void images_clear(struct images *images)
{
	map_foreach(struct image *, image, &images->by_key)
		remove_image(images, *image);
	map_clear(&images->by_key);
	map_clear(&images->live_by_pid);
	array_free(&images->changed);
}

struct image *images_find(const struct images *images, const struct image_key *key)
{
	return map_get_pointer(&images->by_key, key);
}

struct image *image_hold(struct image *image)
{
	if (image)
		image->holds++;
	return image;
}

void image_drop(struct image *image)
{
	if (image)
		image->holds--;
}

static void release_space(struct image *image)
{
	if (image->ended_ns && !image->walks)
		space_drop(take_ptr(image->space));
}

void image_begin_walk(struct image *image)
{
	image_hold(image)->walks++;
}

void image_end_walk(struct image *image)
{
	image->walks--;
	release_space(image);
	image_drop(image);
}

void images_note_change(struct images *images, struct image *image)
{
	image->is_examined = false;
	if (image->is_changed || !image->is_wanted_in_kernel)
		return;
	image->is_changed = true;
	array_push(&images->changed, image_hold(image));
}

static void end_image(struct images *images, struct image *image, uint64_t time_ns)
{
	if (image->ended_ns)
		return;
	image->ended_ns = time_ns;
	map_remove(&images->live_by_pid, &image->key.pid);
	images_note_change(images, image);
	release_space(image);
}

static bool is_later(const struct image_key *a, const struct image_key *b)
{
	return a->start_ns != b->start_ns ? a->start_ns > b->start_ns : a->exec_id > b->exec_id;
}

struct image *images_meet(struct images *images, const struct image_key *key, uint64_t time_ns)
{
	struct image *image = images_find(images, key);
	bool is_arriving = !image || image->may_return;

	if (!image) {
		image = xcalloc(1, sizeof(*image));
		*image = (struct image){ .key = *key, .ended_ns = time_ns, .scanned_ns = time_ns };
		map_put_pointer(&images->by_key, key, image);
	}
	image->seen_ns = time_ns;
	if (!is_arriving)
		return image;

	struct image *live = map_get_pointer(&images->live_by_pid, &key->pid);

	image->may_return = false;
	if (live && is_later(&live->key, key))
		return image;
	if (live)
		end_image(images, live, time_ns);
	image->ended_ns = 0;
	image->is_complete = false;
	image->space = image->space ?: space_new();
	map_put_pointer(&images->live_by_pid, &key->pid, image);
	return image;
}

void images_fork(struct images *images, const struct process_record *record)
{
	const struct image *parent = images_find(images, &record->parent);
	struct image *child = images_meet(images, &record->image, record->header.time_ns);

	child->ancestors[0] = (pid_t)record->parent.pid;
	if (!parent || !parent->space || child->ended_ns || child->exe)
		return;
	memcpy(child->ancestors + 1, parent->ancestors, (IMAGE_ANCESTORS - 1) * sizeof(pid_t));
	space_drop(child->space);
	child->space = space_hold(parent->space);
	child->is_complete = parent->is_complete;
	child->exe = atom_hold(parent->exe);
	child->build_id = atom_hold(parent->build_id);
	child->exe_address = parent->exe_address;
}

void images_exit(struct images *images, const struct process_record *record)
{
	struct image *image = images_find(images, &record->image);

	if (image)
		end_image(images, image, record->header.time_ns);
}

void images_exec(struct images *images, uint32_t pid, uint64_t time_ns)
{
	const struct image *old = map_get_pointer(&images->live_by_pid, &pid);

	if (!old)
		return;

	struct image_key key = { old->key.start_ns, pid, old->key.exec_id + 1 };
	struct image *image = images_meet(images, &key, time_ns);

	image->is_complete = true;
	image->exec_ns = time_ns;
	memcpy(image->ancestors, old->ancestors, sizeof(image->ancestors));
}

void images_map(struct images *images, uint32_t pid, const struct map_report *report,
		uint64_t time_ns)
{
	struct image *image = map_get_pointer(&images->live_by_pid, &pid);

	if (!image || !space_map(&image->space, report, time_ns))
		return;
	/* exec maps the executable before any other file. */
	if (image->is_complete && !image->exe && report->inode) {
		image->exe = atom_get(images->atoms, report->path);
		image->exe_address = report->start;
	}
	image->wants_scan |= report->inode != 0;
	images_note_change(images, image);
}

void images_unmap(struct images *images, const struct vacant_record *record)
{
	struct image *image = images_find(images, &record->image);

	if (!image || image->ended_ns)
		return;
	space_unmap(&image->space, record->start, record->end);
	image->is_void_in_kernel = true;
	images_note_change(images, image);
}

bool image_may_read(struct image *image)
{
	if (backoff_is_waiting(&image->retry))
		return false;
	if (backoff_has_failed(&image->retry))
		image->is_stuck = false;
	return true;
}

void images_note_read(struct images *images, struct image *image, int result)
{
	images->failures += result == -ETIMEDOUT || result == -EPIPE;
	if (result < 0)
		backoff_fail(&image->retry);
	else
		image->retry = (struct backoff){ 0 };
}

static int scan(struct job *base)
{
	struct scan_job *job = (struct scan_job *)base;
	pid_t pid = (pid_t)job->image->key.pid;

	if (job->image->is_stuck)
		return -EBUSY;
	job->began_ns = clock_now_ns();

	/* The thread may be gone, or the leader may have exited ahead of the others. */
	int r = reader_scan(job->images->reader, job->tid, &job->scan);

	if (r < 0 && r != -ETIMEDOUT && pid != job->tid)
		r = reader_scan(job->images->reader, pid, &job->scan);
	job->finished_ns = clock_now_ns();
	if (r == -ETIMEDOUT)
		job->image->is_stuck = true;
	return r;
}

static void apply_scan(struct images *images, struct image *image, const struct scan_job *job)
{
	struct space *known = image->space;

	image->space = space_from_scan(&job->scan, job->began_ns, known, image->is_complete);
	space_drop(known);
	image->is_complete = true;
	image->exe = image->exe ?: atom_get(images->atoms, job->scan.exe);
	array_foreach(mapping, &job->scan.mappings)
		if (!image->exe_address && strcmp(mapping->path, job->scan.exe) == 0)
			image->exe_address = mapping->start;
	images_note_change(images, image);
}

static void scanned(struct job *base, int result)
{
	auto_free struct scan_job *job = (struct scan_job *)base;
	struct image *image = job->image;

	/* What was read after an exec is the next program's. */
	if (result == 0 && image->ended_ns && image->ended_ns < job->finished_ns)
		result = -ESRCH;
	if (result == 0)
		apply_scan(job->images, image, job);
	images_note_read(job->images, image, result);
	image->is_scanning = false;
	image_end_walk(image);
	scan_clear(&job->scan);
}

static void start_scan(struct images *images, struct image *image, pid_t tid)
{
	struct scan_job job = { .job = { .run = scan, .done = scanned },
				.images = images,
				.image = image,
				.tid = tid };

	if (image->is_scanning || image->ended_ns || !image_may_read(image))
		return;
	image->is_scanning = true;
	image->wants_scan = false;
	image->scanned_ns = clock_now_ns();
	image_begin_walk(image);
	jobs_submit(images->jobs, xmemdup(&job, sizeof(job)));
}

enum readiness images_need_space(struct images *images, struct image *image, pid_t tid)
{
	if (image->is_complete && image->space)
		return IS_READY;
	start_scan(images, image, tid);
	return image->is_scanning ? readiness_after(&image->retry) : IS_UNAVAILABLE;
}

struct image *images_sweep(struct images *images, const struct swept_record *record)
{
	struct image *image = images_meet(images, &record->key.image, record->header.time_ns);

	if (!record->code_pages)
		return image;
	image->wants_scan |= image->code_pages && image->code_pages != record->code_pages;
	image->code_pages = record->code_pages;
	if (!image->is_complete ||
	    (image->wants_scan && image->scanned_ns + RESCAN_INTERVAL_NS < image->seen_ns))
		start_scan(images, image, (pid_t)record->key.tid);
	return image;
}

void images_end_unswept(struct images *images, uint64_t began_ns)
{
	map_foreach(struct image *, entry, &images->live_by_pid) {
		struct image *image = *entry;

		if (image->seen_ns + UNSWEPT_GRACE_NS < began_ns) {
			end_image(images, image, began_ns);
			image->may_return = true;
		}
	}
}

void images_distrust(struct images *images)
{
	map_foreach(struct image *, image, &images->live_by_pid) {
		(*image)->is_complete = false;
		images_note_change(images, *image);
	}
}

void images_forget(struct images *images, uint64_t before_ns)
{
	map_foreach(struct image *, entry, &images->by_key) {
		struct image *image = *entry;

		if (image->ended_ns && !image->holds &&
		    MAX(image->ended_ns, image->seen_ns) < before_ns)
			remove_image(images, image);
	}
	map_shrink(&images->by_key);
	map_shrink(&images->live_by_pid);
}
