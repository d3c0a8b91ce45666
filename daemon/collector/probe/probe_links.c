#include "collector/probe/probe_links.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "collector/kernel/perf_event.h"
#include "dwell.skel.h"

enum {
	MAX_DETACHING_THREADS = 32
};

_Static_assert((int)PROBE_MAX_FUNCTIONS <= PROBE_FUNCTION_SLOTS, "each function has its own time");

/* The uprobes of one file that have one program. */
struct batch {
	const struct bpf_program *program;
	bool is_return;
	size_t count;
	uint64_t offsets[TARGETS_MAX_SITES], semaphores[TARGETS_MAX_SITES],
		cookies[TARGETS_MAX_SITES];
};

static int keep(struct probe_links *links, struct bpf_link *link)
{
	if (!link)
		return -errno;
	array_push(&links->single, link);
	return 0;
}

static int add_perf_event(struct probe_links *links, const struct bpf_program *program,
			  struct perf_event_attr *attributes, int cpu, union probe_cookie cookie)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = cookie.word);
	auto_close int fd = perf_event_open_on_cpu(attributes, cpu);
	int r = fd < 0 ? fd
		       : keep(links, bpf_program__attach_perf_event_opts(program, fd, &options));

	/* The link owns it now. */
	if (r == 0)
		take_fd(&fd);
	return r;
}

int probe_links_add_event(struct probe_links *links, const struct probe_programs *programs,
			  const struct targets *targets, size_t site)
{
	const struct dwell_bpf *bpf = programs->skeleton;
	bool is_fault = targets->sites.items[site].kind == SITE_PAGE_FAULT;
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = is_fault ? PERF_TYPE_SOFTWARE : PERF_TYPE_TRACEPOINT,
		.config = is_fault ? PERF_COUNT_SW_PAGE_FAULTS
				   : targets->sites.items[site].tracepoint_id,
		.sample_period = is_fault,
		.disabled = 1,
	};

	for (uint32_t cpu = 0; cpu < programs->control->cpu_count; cpu++) {
		int r = add_perf_event(
			links, is_fault ? bpf->progs.dwell_p_fault : bpf->progs.dwell_p_trace,
			&attributes, (int)cpu, (union probe_cookie){ .site = site });

		/* A tracepoint's program runs on all CPUs, whichever its event is for. */
		if (r != -ENODEV && (r < 0 || !is_fault))
			return r;
	}
	return 0;
}

static int add_multi(struct probe_links *links, const struct batch *batch, const char *path,
		     pid_t pid)
{
	/* The link_create member of union bpf_attr, as Linux 6.6 has it. */
	struct {
		uint32_t program_fd, target_fd, attach_type, link_flags;
		uint64_t path, offsets, semaphores, cookies;
		uint32_t count, is_return, pid, unused;
	} attributes = { .program_fd = bpf_program__fd(batch->program),
			 .attach_type = PROBE_ATTACH_MULTI,
			 .path = (uintptr_t)path,
			 .offsets = (uintptr_t)batch->offsets,
			 .semaphores = (uintptr_t)batch->semaphores,
			 .cookies = (uintptr_t)batch->cookies,
			 .count = batch->count,
			 .is_return = batch->is_return,
			 .pid = pid == PROBE_ALL_PROCESSES ? 0 : pid };
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	if (fd < 0)
		return -errno;
	array_push(&links->multi_fds, fd);
	return 0;
}

static int add_singles(struct probe_links *links, const struct batch *batch, const char *path,
		       pid_t pid)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < batch->count; i++) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = batch->semaphores[i],
			    .bpf_cookie = batch->cookies[i], .retprobe = batch->is_return);

		r = keep(links, bpf_program__attach_uprobe_opts(batch->program, pid, path,
								batch->offsets[i], &options));
	}
	return r;
}

static void fill(struct batch *batch, const struct targets *targets, size_t file,
		 union probe_cookie cookie)
{
	array_foreach(site, &targets->sites) {
		if ((site->kind != SITE_MARKER && site->kind != SITE_FUNCTION) ||
		    site->file != file || (batch->is_return && !site->is_timed))
			continue;
		cookie.site = site - targets->sites.items;
		cookie.function = probed_functions_find(&targets->functions, site->name);
		cookie.is_timed = site->is_timed;
		batch->offsets[batch->count] = site->offset;
		batch->semaphores[batch->count] = site->semaphore_offset;
		batch->cookies[batch->count++] = cookie.word;
	}
}

int probe_links_add_file(struct probe_links *links, const struct probe_programs *programs,
			 const struct targets *targets, size_t file, pid_t pid,
			 union probe_cookie role)
{
	/* The very file that was parsed, whatever has taken its name since. */
	auto_free char *path = xasprintf("/proc/self/fd/%d", targets->files.items[file].fd);
	/* Returns first, so that no call is counted that could not be timed. */
	struct batch batches[] = { { programs->skeleton->progs.dwell_p_return, .is_return = true },
				   { programs->skeleton->progs.dwell_p_enter,
				     .is_return = false } };
	int r = 0;

	for (struct batch *batch = batches; r == 0 && batch < batches + COUNT_OF(batches);
	     batch++) {
		fill(batch, targets, file, role);
		if (batch->count)
			r = programs->has_multi_links ? add_multi(links, batch, path, pid)
						      : add_singles(links, batch, path, pid);
	}
	return r;
}

size_t probe_links_count(const struct probe_links *links)
{
	return links->single.count + links->multi_fds.count;
}

void probe_links_move(struct probe_links *to, struct probe_links *from)
{
	array_foreach(link, &from->single)
		array_push(&to->single, *link);
	array_foreach(fd, &from->multi_fds)
		array_push(&to->multi_fds, *fd);
	array_free(&from->single);
	array_free(&from->multi_fds);
}

struct detaching {
	struct probe_links *links;
	atomic_size_t next;
};

static void detach_some(void *argument)
{
	struct detaching *detaching = argument;
	struct probe_links *links = detaching->links;

	for (size_t i; (i = detaching->next++) < probe_links_count(links);) {
		if (i < links->single.count)
			bpf_link__destroy(links->single.items[i]);
		else
			fd_close(&links->multi_fds.items[i - links->single.count]);
	}
}

/* Each link waits for a grace period of RCU, and those that wait together share one. */
void probe_links_clear(struct probe_links *links)
{
	struct detaching detaching = { .links = links };
	struct named_thread threads[MAX_DETACHING_THREADS] = { 0 };
	size_t count = 0;

	while (count < COUNT_OF(threads) && count + 1 < probe_links_count(links) &&
	       thread_start(&threads[count], "dwell-detach", detach_some, &detaching) == 0)
		count++;
	detach_some(&detaching);
	while (count)
		thread_join(&threads[--count]);
	array_free(&links->single);
	array_free(&links->multi_fds);
}
