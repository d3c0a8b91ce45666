#include "collector/kernel/requirements.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/capability.h"
#include "base/log.h"
#include "base/path.h"
#include "collector/kernel/kernel_version.h"
#include "collector/kernel/perf_event.h"
#include "collector/kernel/resume_hook.h"
#include "collector/kernel/scope.h"

struct probe {
	const char *name;
	bool (*run)(struct requirement *result); /* NULL for a capability */
	cap_value_t capability;
	bool is_required, comes_with_sys_admin;
	const char *without;
};

__attribute__((format(printf, 3, 4))) static bool say(struct requirement *result, bool is_met,
						      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result->detail, sizeof(result->detail), format, arguments);
	va_end(arguments);
	return is_met;
}

static bool probe_capability(const struct probe *probe, struct requirement *result)
{
	if (capability_is_effective(probe->capability) ||
	    (probe->comes_with_sys_admin && capability_is_effective(CAP_SYS_ADMIN)))
		return say(result, true, "present");
	return say(result, false, "missing, so %s; run dwell as root (sudo), or grant it %s",
		   probe->without, probe->name);
}

static struct kernel_version running_version(void)
{
	auto_buffer signature = { 0 };
	struct utsname names;

	uname(&names);
	buffer_read_file(&signature, "/proc/version_signature", 4096);
	return kernel_version_parse(names.release, names.version, signature.data ?: "");
}

static bool probe_version(struct requirement *result)
{
	struct kernel_version version = running_version();
	bool is_met = kernel_version_is_supported(version);

	return say(result, is_met, "Linux %u.%u.%u%s", version.major, version.minor, version.patch,
		   is_met ? "" : " is too old; upgrade to 6.1 or later");
}

static bool probe_safe_reads(struct requirement *result)
{
	if (!kernel_version_can_lock_up(running_version()))
		return say(result, true, "present");
	return say(
		result, false,
		"this kernel can lock up when BPF reads a stack; upgrade to 6.1.36, 6.3.10 or later, or pass --allow-unsafe-kernel if it has commit d319f344561d");
}

static bool probe_btf(struct requirement *result)
{
	auto_buffer start = { 0 };

	buffer_read_file(&start, "/sys/kernel/btf/vmlinux", 0);
	if (start.size)
		return say(result, true, "present");
	return say(
		result, false,
		"/sys/kernel/btf/vmlinux is missing, so no program can be loaded; use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and in a container mount the host's /sys");
}

static bool probe_bpf(struct requirement *result)
{
	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1)
		return say(result, true, "present");
	return say(
		result, false,
		"the kernel refuses to load one; run dwell as root, outside any sandbox or user namespace that denies bpf(), on a kernel with CONFIG_BPF_EVENTS=y");
}

static bool probe_perf(struct requirement *result)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .disabled = 1 };
	auto_close int fd = perf_event_open_on_cpu(&attributes, sched_getcpu());

	if (fd >= 0)
		return say(result, true, "present");
	errno = -fd;
	return say(
		result, false,
		"cannot be opened (%m), so there are no CPU samples; run dwell as root, or with kernel.perf_event_paranoid above 2 grant it CAP_SYS_ADMIN");
}

static bool probe_resume_hook(struct requirement *result)
{
	struct resume_hook hook;

	if (resume_hook_find(&hook) < 0)
		return say(
			result, false,
			"missing, so waits have no stacks; use Linux 6.16 or later, or a kernel built with CONFIG_KPROBE_EVENTS=y");
	if (hook.is_tracepoint)
		return say(result, true, "the sched_exit_tp tracepoint");
	return say(result, true, "a kprobe on %s", hook.symbol);
}

static const char *explain_hidden_symbols(void)
{
	auto_buffer setting = { 0 };

	buffer_read_file(&setting, "/proc/sys/kernel/kptr_restrict", 16);
	if (setting.size && *setting.data >= '2')
		return "kernel.kptr_restrict=2 hides them even from root, and 1 would not";
	if (!capability_is_effective(CAP_SYSLOG))
		return "run dwell as root, or grant it CAP_SYSLOG";
	return "give dwell the host's own /proc/kallsyms, outside any user namespace";
}

static bool probe_kernel_symbols(struct requirement *result)
{
	auto_buffer start = { 0 };

	/* Per-CPU variables may come first, at small addresses. */
	buffer_read_file(&start, "/proc/kallsyms", 1 << 16);
	if (start.data && strstr(start.data, "\nffff"))
		return say(result, true, "present");
	return say(result, false,
		   "/proc/kallsyms gives no addresses, so the kernel's frames have no names; %s",
		   explain_hidden_symbols());
}

static bool probe_proc(struct requirement *result)
{
	char pid[16] = "";

	if (readlink("/proc/self", pid, sizeof(pid) - 1) > 0 && strtol(pid, NULL, 10) == getpid())
		return say(result, true, "present");
	return say(
		result, false,
		"is not that of dwell's PID namespace, so processes cannot be read; mount a new one, as `unshare --mount-proc` does");
}

static bool probe_openat2(struct requirement *result)
{
	auto_close int fd = path_find_in_root(AT_FDCWD, "/");

	if (fd >= 0)
		return say(result, true, "present");
	return say(
		result, false,
		"denied, so debug files and the files of short-lived processes are not found; in a systemd unit, turn off DynamicUser and RestrictSUIDSGID");
}

static bool probe_cgroups(struct requirement *result)
{
	auto_free char *mount = scope_find_cgroup_mount();

	if (mount)
		return say(result, true, "mounted at %s", mount);
	return say(result, false,
		   "not mounted, so --cgroup cannot be used; run `mount -t cgroup2 none DIR`");
}

/* A cause comes before what it also breaks, since serve reports only the first. */
static const struct probe probes[] = {
	{ "kernel version", probe_version, .is_required = true },
	{ "safe stack reads", probe_safe_reads, .is_required = true },
	{ "CAP_BPF", NULL, CAP_BPF, true, true, "no program can be loaded" },
	{ "CAP_PERFMON", NULL, CAP_PERFMON, true, true, "nothing can be sampled" },
	{ "CAP_SYS_PTRACE", NULL, CAP_SYS_PTRACE, false, false,
	  "other users' processes that are older than dwell have no user stacks" },
	{ "CAP_DAC_READ_SEARCH", NULL, CAP_DAC_READ_SEARCH, false, false,
	  "files that only their owner can read give neither stacks nor names" },
	{ "CAP_CHECKPOINT_RESTORE", NULL, CAP_CHECKPOINT_RESTORE, false, true,
	  "deleted and replaced files give neither stacks nor names" },
	{ "BTF", probe_btf, .is_required = true },
	{ "BPF tracing programs", probe_bpf, .is_required = true },
	{ "perf CPU clock", probe_perf, .is_required = true },
	{ "resume hook", probe_resume_hook, .is_required = true },
	{ "kernel symbols", probe_kernel_symbols, .is_required = false },
	{ "/proc", probe_proc, .is_required = true },
	{ "openat2", probe_openat2, .is_required = false },
	{ "cgroup v2", probe_cgroups, .is_required = false },
};

_Static_assert(COUNT_OF(probes) <= REQUIREMENTS_MAX, "every probe has a place");

size_t requirements_probe(struct requirement requirements[REQUIREMENTS_MAX],
			  bool allow_unsafe_kernel)
{
	/* libbpf's own messages run to pages, and each failure already has its one line. */
	if (!getenv("DWELL_BPF_LOG"))
		libbpf_set_print(NULL);
	for (size_t i = 0; i < COUNT_OF(probes); i++) {
		const struct probe *probe = &probes[i];
		bool is_waived = allow_unsafe_kernel && probe->run == probe_safe_reads;

		requirements[i].name = probe->name;
		requirements[i].is_required = probe->is_required && !is_waived;
		requirements[i].is_met = probe->run ? probe->run(&requirements[i])
						    : probe_capability(probe, &requirements[i]);
	}
	return COUNT_OF(probes);
}

int requirements_demand(bool allow_unsafe_kernel)
{
	struct requirement requirements[REQUIREMENTS_MAX];
	size_t count = requirements_probe(requirements, allow_unsafe_kernel);

	for (size_t i = 0; i < count; i++)
		if (!requirements[i].is_met && requirements[i].is_required)
			return log_error(-ENOTSUP, "%s: %s", requirements[i].name,
					 requirements[i].detail);
	for (size_t i = 0; i < count; i++)
		if (!requirements[i].is_met)
			log_warning("%s: %s", requirements[i].name, requirements[i].detail);
	return 0;
}
