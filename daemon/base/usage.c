#include "base/usage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/clock.h"

uint64_t usage_cpu_ns(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
}

uint64_t usage_reaped_cpu_ns(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

/* Returns what follows @label in a file of /proc/@pid, or "". */
static const char *find_field(struct buffer *text, pid_t pid, const char *file, const char *label)
{
	auto_free char *path = xasprintf("/proc/%d/%s", pid, file);
	const char *at = buffer_read_file(text, path, 1 << 16) ? NULL : strstr(text->data, label);

	return at ? at + strlen(label) : "";
}

uint64_t usage_read_number(pid_t pid, const char *file, const char *label)
{
	auto_buffer text = { 0 };

	return strtoull(find_field(&text, pid, file, label), NULL, 10);
}

uint64_t usage_memory_bytes(pid_t pid)
{
	return usage_read_number(pid, "smaps_rollup", "\nPss:") * 1024;
}

/* Sums a @field of smaps, without the mappings of the kernel's objects. */
static uint64_t sum_own_mappings(const char *smaps, const char *field)
{
	bool is_kernel_object = false;
	uint64_t size_kb = 0;

	/* Each mapping has a line with its name, and later one with each field. */
	for (const char *line = smaps, *end; line && (end = strchr(line, '\n')); line = end + 1)
		if (strncmp(line, field, strlen(field)) == 0) {
			size_kb += is_kernel_object ? 0 : strtoull(line + strlen(field), NULL, 10);
			is_kernel_object = false;
		} else if (memmem(line, (size_t)(end - line),
				  " anon_inode:", strlen(" anon_inode:"))) {
			is_kernel_object = true;
		}
	return size_kb * 1024;
}

uint64_t usage_own_memory_bytes(void)
{
	auto_buffer smaps = { 0 };

	buffer_read_file(&smaps, "/proc/self/smaps", 16 << 20);
	return sum_own_mappings(smaps.data, "Pss:");
}

uint64_t usage_own_file_bytes(void)
{
	auto_buffer smaps = { 0 };

	buffer_read_file(&smaps, "/proc/self/smaps", 16 << 20);

	uint64_t all_bytes = sum_own_mappings(smaps.data, "Pss:");
	uint64_t anonymous_bytes = sum_own_mappings(smaps.data, "Anonymous:");

	return all_bytes > anonymous_bytes ? all_bytes - anonymous_bytes : 0;
}

bool usage_is_runnable(pid_t pid)
{
	auto_buffer text = { 0 };

	return *find_field(&text, pid, "status", "\nState:\t") == 'R';
}
