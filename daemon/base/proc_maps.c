#include "base/proc_maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"

int proc_maps_open_at(struct proc_maps *maps, int process_fd)
{
	auto_close int fd = openat(process_fd, "maps", O_RDONLY | O_CLOEXEC);

	*maps = (struct proc_maps){ .file = fd < 0 ? NULL : fdopen(fd, "r") };
	if (!maps->file)
		return -errno;
	take_fd(&fd);
	return 0;
}

int proc_maps_open(struct proc_maps *maps, int pid)
{
	auto_free char *path = xasprintf("/proc/%d", pid);
	auto_close int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : proc_maps_open_at(maps, fd);
}

int proc_maps_next(struct proc_maps *maps, struct proc_mapping *mapping)
{
	while (getline(&maps->line, &maps->capacity, maps->file) > 0)
		if (proc_maps_parse(maps->line, mapping))
			return 1;
	return ferror(maps->file) ? -errno : 0;
}

void proc_maps_close(struct proc_maps *maps)
{
	if (maps->file)
		fclose(take_ptr(maps->file));
	free(take_ptr(maps->line));
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
bool proc_maps_parse(char *line, struct proc_mapping *mapping)
{
	*mapping = (struct proc_mapping){ .start = strtoull(line, &line, 16) };
	if (*line != '-')
		return false;
	mapping->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < sizeof(" rwxp"))
		return false;
	mapping->is_executable = line[3] == 'x';
	mapping->offset = strtoull(line + 5, &line, 16);

	unsigned major = strtoul(line, &line, 16);

	if (*line != ':')
		return false;

	unsigned minor = strtoul(line + 1, &line, 16);

	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	mapping->path[strcspn(mapping->path, "\n")] = '\0';
	return true;
}
