/* The vDSO is in no file, so a worker is given a copy of the daemon's own. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/workers/objects.h"

int objects_open_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number */
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return -ENOENT;

	/* The kernel maps the whole file, which ends with its section headers. */
	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	auto_close int copy = memfd_create("vdso", MFD_CLOEXEC);

	if (copy < 0)
		return -errno;
	if (write(copy, image, size) != (ssize_t)size)
		return -EIO;

	auto_free char *path = xasprintf("/proc/self/fd/%d", copy);
	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}
