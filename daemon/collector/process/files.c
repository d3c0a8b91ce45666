#include "collector/process/files.h"

#include <errno.h>
#include <fcntl.h>
#include <xxhash.h>

#include "base/holds.h"
#include "base/log.h"

/* So that a program which runs again and again is not opened and named each time. */
#define FILE_MIN_OPEN_NS NS_PER_S
/* Until then, opening it again needs no worker to tell which module it is. */
#define FILE_REMEMBERED_NS (30 * NS_PER_S)
/* Walks wait while a table's worker pauses, and a window waits only three seconds for them. */
#define MAX_TABLE_PAUSE_NS NS_PER_S

enum {
	/* After it has built a table, a worker pauses for this many times as long. */
	TABLE_PAUSE_FACTOR = 4,
	MAX_WANTED_PARTS = 256,
};

struct identify_job {
	struct job job;
	struct file *file;
	struct object_info info;
};

struct table_job {
	struct job job;
	struct file *file;
	part_list wanted;
	size_t limit_bytes;
	struct unwind_table table;
	uint64_t spent_ns;
};

static bool is_open(const struct file *file)
{
	return file->source.file_fd >= 0;
}

static void offer_to_module(struct file *file)
{
	if (file->module && file->is_elf)
		array_push(&file->module->open_files, file);
}

static void remove_alias(struct files *files, struct file *file)
{
	if (map_get_pointer(&files->by_alias, &file->alias) == file)
		map_remove(&files->by_alias, &file->alias);
}

struct close_job {
	struct job job;
	int fds[2];
};

static int close_descriptors(struct job *base)
{
	struct close_job *job = (struct close_job *)base;

	fd_close(&job->fds[0]);
	fd_close(&job->fds[1]);
	return 0;
}

static void descriptors_closed(struct job *job, int result)
{
	if (result == -ECANCELED)
		close_descriptors(job);
	free(job);
}

void files_close_later(struct files *files, int fd, int other_fd)
{
	struct close_job job = { { .run = close_descriptors, .done = descriptors_closed },
				 { fd, other_fd } };

	if ((fd >= 0 || other_fd >= 0) && files->close_jobs)
		jobs_submit(files->close_jobs, xmemdup(&job, sizeof(job)));
	else
		close_descriptors(&job.job);
}

static bool is_on_root_mount(const struct file *file)
{
	const struct file_id *root = &file->key.root, *own = &file->files->own_root;

	return file->key.stamp.id.mount_id == root->mount_id && root->device == own->device &&
	       root->inode == own->inode;
}

static void close_file(struct files *files, struct file *file)
{
	struct module *module = file->module;

	for (size_t i = 0; module && i < module->open_files.count; i++)
		if (module->open_files.items[i] == file)
			array_remove(&module->open_files, i, 1);
	if (is_open(file) && file->is_elf && !is_on_root_mount(file))
		objects_release_file(files->objects, &file->info);
	remove_alias(files, file);
	files_close_later(files, take_fd(&file->source.file_fd), take_fd(&file->source.root_fd));
}

static void remove_file(struct files *files, struct file *file)
{
	close_file(files, file);
	map_remove(&files->by_key, &file->key);
	module_drop(file->module);
	free(file->path);
	free(file);
}

void files_init(struct files *files, struct modules *modules, struct objects *objects,
		struct jobs *jobs, struct jobs *close_jobs)
{
	struct opened_file vdso = { .fd = objects_open_vdso(), .root_fd = -1 };
	auto_close int root = open("/", O_PATH | O_CLOEXEC);
	struct file_stamp stamp;

	*files = (struct files){ .modules = modules,
				 .objects = objects,
				 .jobs = jobs,
				 .close_jobs = close_jobs,
				 .by_key = MAP_OF(struct file_key, void *),
				 .by_alias = MAP_OF(struct file_alias, void *) };
	if (file_stamp_read(root, &stamp) >= 0)
		files->own_root = stamp.id;
	if (vdso.fd >= 0)
		files->vdso = files_add(files, &vdso, &(struct file_alias){ 0 }, "[vdso]");
}

void files_clear(struct files *files)
{
	files->close_jobs = NULL;
	map_foreach(struct file *, file, &files->by_key)
		remove_file(files, *file);
	map_clear(&files->by_key);
	map_clear(&files->by_alias);
}

struct file *files_add(struct files *files, struct opened_file *opened,
		       const struct file_alias *alias, const char *path)
{
	struct file_key key = { opened->stamp, opened->root_stamp.id, alias->path_hash };
	struct file *file = map_get_pointer(&files->by_key, &key);

	if (!file) {
		file = xcalloc(1, sizeof(*file));
		*file = (struct file){ .files = files,
				       .is_local = opened->is_local,
				       .key = key,
				       .path = xstrdup(path),
				       .source.file_fd = -1 };
		map_put_pointer(&files->by_key, &key, file);
	}
	if (!is_open(file)) {
		file->is_recurring = file->opened_ns;
		file->source = (struct object_source){ take_fd(&opened->fd),
						       take_fd(&opened->root_fd), file->path };
		file->opened_ns = clock_now_ns();
		offer_to_module(file);
	}
	fd_close(&opened->fd);
	fd_close(&opened->root_fd);
	remove_alias(files, file);
	file->alias = *alias;
	map_put_pointer(&files->by_alias, alias, file);
	return file_hold(file);
}

static bool is_unchanged(const struct file *file)
{
	struct file_stamp stamp;

	return file->is_local && file_stamp_read(file->source.file_fd, &stamp) >= 0 &&
	       memcmp(&stamp, &file->key.stamp, sizeof(stamp)) == 0;
}

struct file *files_find(struct files *files, const struct file_alias *alias)
{
	struct file *file = map_get_pointer(&files->by_alias, alias);

	return file && is_unchanged(file) ? file_hold(file) : NULL;
}

struct file *file_hold(struct file *file)
{
	file->holds++;
	return file;
}

void file_drop(struct file *file)
{
	if (file && holds_release(&file->holds) && !file->is_recurring && !is_on_root_mount(file))
		file->files->needs_tidying = true;
}

static bool is_final(int error)
{
	return error == -ENOEXEC || error == -ESTALE;
}

static int identify(struct job *base)
{
	struct identify_job *job = (struct identify_job *)base;

	return objects_identify(job->file->files->objects, &job->file->source, &job->info);
}

/* Containers of one image have an overlay each, which differ only in their device. A server, as
 * with FUSE, can claim any inode and time. */
static uint64_t hash_inode(const struct file *file)
{
	struct file_stamp stamp = file->key.stamp;

	stamp.id.mount_id = 0;
	if (file->is_local)
		stamp.id.device = 0;
	return XXH3_64bits(&stamp, sizeof(stamp));
}

static void identified(struct job *base, int result)
{
	auto_free struct identify_job *job = (struct identify_job *)base;
	struct file *file = job->file;

	file->is_identifying = false;
	file->is_elf = result == 0;
	if (result < 0)
		log_debug("%s: cannot be read as ELF: %s", file->path, strerror(-result));
	if (result == 0 || is_final(result)) {
		file->info = job->info;
		file->module = modules_get(file->files->modules, file->path,
					   result ? NULL : &file->info, hash_inode(file));
		offer_to_module(file);
	} else {
		backoff_fail(&file->retry);
	}
	file_drop(file);
}

enum readiness files_need_module(struct files *files, struct file *file)
{
	if (file->module)
		return IS_READY;
	if (!file->is_identifying && !backoff_is_waiting(&file->retry)) {
		struct identify_job job = { .job = { .run = identify, .done = identified },
					    .file = file_hold(file) };

		file->is_identifying = true;
		jobs_submit(files->jobs, xmemdup(&job, sizeof(job)));
	}
	return readiness_after(&file->retry);
}

static int read_table(struct job *base)
{
	struct table_job *job = (struct table_job *)base;
	const struct file *file = job->file;
	struct table_choice choice = { job->limit_bytes, job->wanted.items, job->wanted.count };
	uint64_t start_ns = clock_now_ns();
	int r = objects_read_table(file->files->objects, &file->source, &file->info, &choice,
				   &job->table);

	job->spent_ns = clock_now_ns() - start_ns;
	return r;
}

static bool has_wanted_part(const struct table_job *job)
{
	struct unwind_table part;

	array_foreach(number, &job->wanted)
		if (unwinder_find_part(&job->table, (uint64_t)*number << UNWIND_PART_SHIFT, &part))
			return true;
	return false;
}

static void table_read(struct job *base, int result)
{
	auto_free struct table_job *job = (struct table_job *)base;
	struct module *module = job->file->module;
	struct module_loading *loading = &module->loading;
	/* A file that is no good has no rules. After ESTALE, another of the module may still do. */
	bool has_table = result == 0 ? job->table.word_count && has_wanted_part(job)
				     : result == -ENOEXEC && !module->table.is_loaded;

	if (result < 0)
		log_debug("%s: no unwind table could be built: %s", job->file->path,
			  strerror(-result));
	if (has_table) {
		table_load(job->file->files->modules->tables, &module->table, job->table);
		module->used_ns = clock_now_ns();
		loading->retry = (struct backoff){ 0 };
		loading->next_ns = clock_now_ns() +
				   MIN(TABLE_PAUSE_FACTOR * job->spent_ns, MAX_TABLE_PAUSE_NS);
	} else {
		free(job->table.words);
		backoff_fail(&loading->retry);
	}
	loading->is_busy = false;
	array_free(&loading->wanted);
	array_free(&job->wanted);
	file_drop(job->file);
}

static void want_part(part_list *wanted, uint32_t number)
{
	array_foreach(other, wanted)
		if (*other == number)
			return;
	if (wanted->count < MAX_WANTED_PARTS)
		array_push(wanted, number);
}

static void start_table(struct files *files, struct file *file)
{
	struct module_loading *loading = &file->module->loading;
	struct table_job job = { .job = { .run = read_table, .done = table_read },
				 .file = file_hold(file),
				 .wanted = loading->wanted,
				 .limit_bytes = tables_reply_limit_bytes(files->modules->tables) };

	loading->wanted = (part_list){ 0 };
	loading->is_busy = true;
	jobs_submit(files->jobs, xmemdup(&job, sizeof(job)));
}

enum readiness files_need_rule(struct files *files, struct file *file, uint64_t offset,
			       struct unwind_rule *rule)
{
	struct module *module = file->module;

	if (!module)
		return files_need_module(files, file);
	if (table_find_rule(files->modules->tables, &module->table, offset, rule))
		return IS_READY;

	struct module_loading *loading = &module->loading;

	want_part(&loading->wanted, offset >> UNWIND_PART_SHIFT);
	if (!loading->is_busy && !backoff_is_waiting(&loading->retry) &&
	    clock_now_ns() >= loading->next_ns)
		start_table(files, file);
	return readiness_after(&loading->retry);
}

void files_tidy(struct files *files, uint64_t now_ns)
{
	files->needs_tidying = false;
	map_foreach(struct file *, entry, &files->by_key) {
		struct file *file = *entry;
		struct module *module = file->is_elf ? file->module : NULL;
		bool may_linger = file->is_recurring || is_on_root_mount(file);

		if (file->holds || (may_linger && now_ns < file->opened_ns + FILE_MIN_OPEN_NS))
			continue;
		/* On the root mount it holds up no unmount, and no space until it is deleted. */
		if (is_open(file) && module && module->open_files.count == 1 &&
		    module->naming.unnamed.count)
			module->naming.is_closing |= !is_on_root_mount(file) || !is_unchanged(file);
		else if (now_ns > file->opened_ns + FILE_REMEMBERED_NS)
			remove_file(files, file);
		else if (is_open(file))
			close_file(files, file);
	}
}
