#include "collector/reader/reader_helper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "abi/maps.h"
#include "base/path.h"
#include "base/proc_maps.h"
#include "helper/message.h"

static void append_string(struct message *reply, const char *text)
{
	buffer_append(&reply->body, text, strlen(text) + 1);
}

static int read_link(int directory, const char *name, char path[PATH_MAX])
{
	ssize_t size = readlinkat(directory, name, path, PATH_MAX - 1);

	if (size < 0)
		return -errno;
	path[size] = '\0';
	return 0;
}

/* /proc shows a path from the reader's root, and perf from the process's own. */
static const char *path_in_root(char *path, const char *root)
{
	size_t length = strlen(root);

	path_strip_deleted(path);
	return strncmp(path, root, length) == 0 && path[length] == '/' ? path + length : path;
}

static int scan_process(int process, struct message *reply)
{
	char root[PATH_MAX], exe[PATH_MAX];
	int r = read_link(process, "root", root) ?: read_link(process, "exe", exe);

	if (r < 0)
		return r;

	auto_proc_maps maps = { 0 };
	struct proc_mapping found;
	size_t count = 0;

	if (proc_maps_open_at(&maps, process) < 0)
		return -ESRCH;
	append_string(reply, path_in_root(exe, root));
	while (count < 1 << MAX_MAPPINGS_LOG2 && (r = proc_maps_next(&maps, &found)) > 0) {
		struct map_report mapping = { found.start, found.end, found.offset, found.device,
					      .inode = found.inode };

		if (!found.is_executable)
			continue;
		buffer_append(&reply->body, &mapping, sizeof(mapping));
		append_string(reply, path_in_root(found.path, root));
		count++;
	}
	return r < 0 || !count ? -ESRCH : 0;
}

static void read_once(const struct memory_read *read, struct buffer *output)
{
	char *at = buffer_extend(output, sizeof(ssize_t) + read->size);
	struct iovec local = { at + sizeof(ssize_t), read->size };
	// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
	struct iovec remote = { (void *)read->address, read->size };
	ssize_t size = process_vm_readv(read->pid, &local, 1, &remote, 1, 0);

	if (size < 0)
		size = errno == EFAULT ? 0 : -errno;
	memcpy(at, &size, sizeof(size));
	output->size -= read->size - (size < 0 ? 0 : size);
}

static int read_memory(const struct reader_request *request, struct message *reply)
{
	const struct memory_read *reads = (const void *)(request + 1);

	for (size_t i = 0; i < request->count; i++)
		read_once(&reads[i], &reply->body);
	return 0;
}

/* Opens the file that is mapped at @address. Later calls may have split or joined the mapping that
 * was reported, so its present bounds have to be looked up. */
static int open_mapped(int process, uint64_t address)
{
	DIR *directory = fdopendir(openat(process, "map_files", O_DIRECTORY | O_CLOEXEC));
	int r = -ENOENT;

	if (!directory)
		return r;
	for (struct dirent *entry; r == -ENOENT && (entry = readdir(directory));) {
		char *rest;
		uint64_t start = strtoull(entry->d_name, &rest, 16);

		if (*rest != '-' || address < start || address >= strtoull(rest + 1, NULL, 16))
			continue;
		r = openat(dirfd(directory), entry->d_name, O_PATH | O_CLOEXEC);
		r = r < 0 ? -errno : r;
	}
	closedir(directory);
	return r;
}

/* Returns the type of a file system that has no block device, else 0. */
static long virtual_type(int fd, const struct file_stamp *stamp)
{
	struct statfs system = { .f_type = -1 };

	if (major(stamp->id.device))
		return 0;
	fstatfs(fd, &system);
	return system.f_type;
}

static bool is_local(long type)
{
	return !type || type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
	       type == TMPFS_MAGIC;
}

static bool is_mapped_file(const struct file_stamp *stamp, long type,
			   const struct open_request *target)
{
	/* overlayfs may keep the number of its layer in an inode number's high bits. */
	bool is_same_inode = (stamp->id.inode ^ target->inode) << 16 == 0;

	/* A path may by now lead to new contents in the same inode, or in a reused one. */
	if (!is_same_inode || (!target->address && stamp->changed_unix_ns > target->mapped_unix_ns))
		return false;
	/* These two report one device for a mapping and another for its file. */
	return stamp->id.device == target->device || type == OVERLAYFS_SUPER_MAGIC ||
	       type == BTRFS_SUPER_MAGIC;
}

static int open_file(int process, const struct open_request *target, const char *path,
		     struct message *reply)
{
	struct opened_file file = { 0 };
	auto_close int root = openat(process, "root", O_PATH | O_CLOEXEC);

	if (root < 0)
		return -errno;

	auto_close int fd = target->address ? open_mapped(process, target->address)
					    : path_find_in_root(root, path);

	if (fd < 0)
		return fd;

	int mode = file_stamp_read(fd, &file.stamp);

	if (mode < 0)
		return mode;

	long type = virtual_type(fd, &file.stamp);

	if (!S_ISREG(mode) || !is_mapped_file(&file.stamp, type, target))
		return -ESTALE;
	file.is_local = is_local(type);
	file_stamp_read(root, &file.root_stamp);
	buffer_append(&reply->body, &file, sizeof(file));
	reply->fds[reply->fd_count++] = take_fd(&fd);
	reply->fds[reply->fd_count++] = take_fd(&root);
	return 0;
}

static int open_tmp(pid_t pid, struct message *reply)
{
	struct temp_dir tmp;
	int r = temp_dir_open(pid, &tmp);

	if (r < 0)
		return r;
	buffer_append(&reply->body, &tmp, sizeof(tmp));
	if (tmp.fd >= 0)
		reply->fds[reply->fd_count++] = tmp.fd;
	return 0;
}

static int open_at(int directory, const char *name, struct message *reply)
{
	struct opened_file file = { .root_fd = -1 };
	auto_close int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	int mode = fd < 0 ? -errno : file_stamp_read(fd, &file.stamp);

	if (mode < 0 || !S_ISREG(mode))
		return mode < 0 ? mode : -EPERM;
	file.is_local = is_local(virtual_type(fd, &file.stamp));
	buffer_append(&reply->body, &file, sizeof(file));
	reply->fds[reply->fd_count++] = take_fd(&fd);
	return 0;
}

static int name_owner(const char *cgroup_path, struct message *reply)
{
	struct owner owner;

	owner_from_cgroup(cgroup_path, &owner);
	owner_read_names("/", &owner);
	append_string(reply, owner.container_name ?: "");
	append_string(reply, owner.k8s_pod ?: "");
	append_string(reply, owner.k8s_namespace ?: "");
	owner_clear(&owner);
	return 0;
}

static int answer(const struct message *message, struct message *reply)
{
	const struct reader_request *request = (const void *)message->body.data;
	const char *text = (const char *)(request + 1);

	if (request->operation == READER_READ)
		return read_memory(request, reply);
	if (request->operation == READER_OPEN_TMP)
		return open_tmp(request->target.pid, reply);
	if (request->operation == READER_OPEN_AT)
		return message->fd_count ? open_at(message->fds[0], text, reply) : -EMFILE;
	if (request->operation == READER_INSPECT)
		return request->inspect(request->target.pid, request + 1, &reply->body);
	if (request->operation == READER_NAME_OWNER)
		return name_owner(text, reply);

	auto_free char *path = xasprintf("/proc/%d", request->target.pid);
	auto_close int process = open(path, O_PATH | O_CLOEXEC);

	if (process < 0)
		return -errno;
	return request->operation == READER_SCAN
		       ? scan_process(process, reply)
		       : open_file(process, &request->target, text, reply);
}

int reader_helper_main(int socket)
{
	for (;;) {
		auto_message request = { 0 };
		auto_message reply = { 0 };

		if (message_receive(socket, &request, SIZE_MAX, 1, NULL) < 0)
			return EXIT_SUCCESS;

		int result = answer(&request, &reply);

		buffer_append(&reply.body, &result, sizeof(result));
		if (message_send(socket, reply.body.data, reply.body.size, reply.fds,
				 reply.fd_count, NULL) < 0)
			return EXIT_FAILURE;
	}
}
