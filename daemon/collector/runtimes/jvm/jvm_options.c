#include "collector/runtimes/jvm/jvm_options.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/proc_maps.h"

enum {
	MAX_TEXT_BYTES = 8 << 20,
	MAX_COUNTERS_BYTES = 2 << 20,
};

static int append_file(struct buffer *text, pid_t pid, const char *name)
{
	auto_free char *path = xasprintf("/proc/%d/%s", pid, name);
	size_t size = text->size;
	int r = buffer_read_file(text, path, MAX_TEXT_BYTES);

	return r ?: (text->size > size ? 0 : -ESRCH);
}

/* They list the first kilobyte of the options, with those from files and from an embedder. */
static void append_counters(struct buffer *text, pid_t pid)
{
	auto_proc_maps maps = { 0 };
	struct proc_mapping mapping;

	if (proc_maps_open(&maps, pid) < 0)
		return;
	while (proc_maps_next(&maps, &mapping) > 0) {
		if (!strstr(mapping.path, "/hsperfdata_"))
			continue;

		size_t size = MIN(mapping.end - mapping.start, MAX_COUNTERS_BYTES);
		// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
		struct iovec remote = { (void *)mapping.start, size };

		process_vm_readv(pid, &(struct iovec){ buffer_extend(text, size), size }, 1,
				 &remote, 1, 0);
		return;
	}
}

int jvm_options_ask_frame_pointers(pid_t pid, const void *input, struct buffer *output)
{
	static const char name[] = "PreserveFramePointer";
	auto_buffer text = { 0 };
	bool is_on = false;

	(void)input;
	/* In the JVM's order, where the last mention wins. The environment may be empty. */
	append_file(&text, pid, "environ");
	append_counters(&text, pid);

	int r = append_file(&text, pid, "cmdline");

	if (r < 0)
		return r;
	for (const char *at = text.data, *end = at + text.size;
	     (at = memmem(at + 1, end - at - 1, name, strlen(name)));)
		if (at[-1] == '+' || at[-1] == '-')
			is_on = at[-1] == '+';
	buffer_append(output, &is_on, sizeof(is_on));
	return 0;
}
