#include "collector/runtimes/jvm/jvm_options.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/alloc.h"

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
	auto_free char *path = xasprintf("/proc/%d/maps", pid);
	auto_free char *line = NULL;
	FILE *maps = fopen(path, "re");

	if (!maps)
		return;
	for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
		if (!strstr(line, "/hsperfdata_"))
			continue;

		char *dash;
		uint64_t start = strtoull(line, &dash, 16);
		size_t size = MIN(strtoull(dash + 1, NULL, 16) - start, MAX_COUNTERS_BYTES);
		// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
		struct iovec remote = { (void *)start, size };

		process_vm_readv(pid, &(struct iovec){ buffer_extend(text, size), size }, 1,
				 &remote, 1, 0);
		break;
	}
	fclose(maps);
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
