#include "collector/kernel/resume_hook.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The compiler often renames the function, as in finish_task_switch.isra.0. */
static bool is_hook_symbol(const char *name)
{
	static const char stem[] = "finish_task_switch";
	const char *suffix = name + strlen(stem);

	return strncmp(name, stem, strlen(stem)) == 0 && (!*suffix || *suffix == '.') &&
	       !strstr(suffix, ".cold") && !strstr(suffix, ".part");
}

static int search(struct resume_hook *hook)
{
	struct resume_hook found = {
		.is_tracepoint = libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0,
	};
	bool is_found = found.is_tracepoint;

	if (!is_found && access("/sys/bus/event_source/devices/kprobe", F_OK) == 0) {
		FILE *symbols = fopen("/proc/kallsyms", "re");

		while (symbols && !is_found &&
		       fscanf(symbols, "%*s %*c %63s%*[^\n]", found.symbol) == 1)
			is_found = is_hook_symbol(found.symbol);
		if (symbols)
			fclose(symbols);
	}
	if (!is_found)
		return -ENOENT;
	*hook = found;
	return 0;
}

int resume_hook_find(struct resume_hook *hook)
{
	/* A search parses all of the kernel's BTF, and perhaps all of its symbols. */
	static struct resume_hook known;
	static bool is_known;

	is_known = is_known || search(&known) == 0;
	if (!is_known)
		return -ENOENT;
	*hook = known;
	return 0;
}
