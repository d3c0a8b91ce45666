#include "collector/wait/site.h"

#include <glib.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "profile/system_module.h"

#define CALL(name) [SYS_##name] = #name

/* The calls that rules can name. */
static const char *const syscall_names[] = {
	// clang-format off
	CALL(accept), CALL(accept4), CALL(clock_nanosleep), CALL(clone), CALL(clone3), CALL(close),
	CALL(connect), CALL(copy_file_range), CALL(epoll_pwait), CALL(epoll_pwait2), CALL(execve),
	CALL(faccessat), CALL(faccessat2), CALL(fallocate), CALL(fcntl), CALL(fdatasync), CALL(flock),
	CALL(fstat), CALL(fstatfs), CALL(fsync), CALL(ftruncate), CALL(futex), CALL(futex_waitv),
	CALL(getdents64), CALL(io_getevents), CALL(io_pgetevents), CALL(io_submit),
	CALL(io_uring_enter), CALL(ioctl), CALL(linkat), CALL(madvise), CALL(mkdirat), CALL(mmap),
	CALL(mprotect), CALL(mq_timedreceive), CALL(mq_timedsend), CALL(msgrcv), CALL(msgsnd),
	CALL(msync), CALL(munmap), CALL(nanosleep), CALL(newfstatat), CALL(openat), CALL(openat2),
	CALL(ppoll), CALL(pread64), CALL(preadv), CALL(preadv2), CALL(pselect6), CALL(pwrite64),
	CALL(pwritev), CALL(pwritev2), CALL(read), CALL(readlinkat), CALL(readv), CALL(recvfrom),
	CALL(recvmmsg), CALL(recvmsg), CALL(renameat), CALL(renameat2), CALL(restart_syscall),
	CALL(rt_sigsuspend), CALL(rt_sigtimedwait), CALL(semop), CALL(semtimedop), CALL(sendfile),
	CALL(sendmmsg), CALL(sendmsg), CALL(sendto), CALL(shutdown), CALL(splice), CALL(statfs),
	CALL(statx), CALL(symlinkat), CALL(sync), CALL(sync_file_range), CALL(syncfs), CALL(tee),
	CALL(truncate), CALL(unlinkat), CALL(vmsplice), CALL(wait4), CALL(waitid), CALL(write),
	CALL(writev),
	/* Newer than some systems' headers. */
	[455] = "futex_wait",
#ifdef __x86_64__
	CALL(access), CALL(epoll_wait), CALL(getdents), CALL(link), CALL(lstat), CALL(mkdir),
	CALL(open), CALL(pause), CALL(poll), CALL(readlink), CALL(rename), CALL(rmdir), CALL(select),
	CALL(stat), CALL(symlink), CALL(unlink), CALL(vfork),
#else
	/* No call has these numbers. They keep one file of rules valid on every machine. */
	[1000] = "access", "epoll_wait", "getdents", "link", "lstat", "mkdir", "open", "pause",
	"poll", "readlink", "rename", "rmdir", "select", "stat", "symlink", "unlink", "vfork",
#endif
	// clang-format on
};

/* Returns how many of the location's functions are the thread's own code. */
static unsigned add_location(struct site *site, const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_get_location(profile, id);
	uint32_t path = location->module ? profile_get_module(profile, location->module)->path : 0;
	struct site_frame frame = { .module = basename(profile_get_string(profile, path)),
				    .runtime = profile_get_string(profile, location->runtime),
				    .is_kernel = location->kind == FRAME_KERNEL };
	size_t count;
	const struct profile_line *lines = profile_get_lines(profile, id, &count);

	bool is_library = frame.is_kernel || system_module_find(frame.module) != SYSTEM_MODULE_NONE;
	unsigned own = 0;

	while (count--) {
		const struct profile_function *function =
			profile_get_function(profile, lines[count].function);

		frame.name = profile_get_string(profile, function->name);
		if (location->kind == FRAME_INTERPRETED)
			frame.script = profile_get_string(profile, function->file);
		array_push(&site->frames, frame);
		if (is_library || system_module_is_template(
					  frame.name, profile_get_string(profile, function->file)))
			continue;
		site->caller = frame.name;
		own++;
	}
	return own;
}

void site_read(struct site *site, const struct profile *profile, uint32_t stack,
	       const struct label_set *labels, struct wait_facts facts)
{
	size_t count;
	const uint32_t *locations = profile_get_stack(profile, stack, &count);
	unsigned depth = 0;

	site->facts = facts;
	for (int key = 0; key < LABEL_COUNT; key++)
		site->labels[key] = profile_get_string(
			profile, label_table[key].is_number ? 0 : labels->values[key]);

	/* The root is the entry point, which a program has of its own but did not write. */
	site->frames.count = 0;
	site->caller = "";
	add_location(site, profile, locations[--count]);
	while (count--)
		depth += add_location(site, profile, locations[count]);
	site->depth[0] = '\0';
	if (*site->frames.items[0].module)
		snprintf(site->depth, sizeof(site->depth), "%u", depth);
}

const char *site_syscall(const struct site *site)
{
	size_t number = site->facts.syscall - 1U;

	if (!site->facts.syscall)
		return "";
	return number < COUNT_OF(syscall_names) && syscall_names[number] ? syscall_names[number]
									 : "?";
}

bool site_knows_syscall(const char *pattern)
{
	for (size_t i = 0; i < COUNT_OF(syscall_names); i++)
		if (syscall_names[i] && g_pattern_match_simple(pattern, syscall_names[i]))
			return true;
	return false;
}

void site_clear(struct site *site)
{
	array_free(&site->frames);
}
