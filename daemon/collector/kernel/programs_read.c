/* The daemon's side of the maps, while the programs run. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/usage.h"
#include "collector/kernel/programs.h"
#include "dwell.skel.h"

enum {
	SWEEP_READ_BYTES = 32 << 10 /* the size of the kernel's buffer */
};

int programs_sampler_fd(const struct programs *programs)
{
	return bpf_program__fd(programs->skeleton->progs.dwell_sample);
}

int programs_pool_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.dwell_pool);
}

int programs_ring_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.dwell_ring);
}

struct kernel_landmarks *programs_landmarks(struct programs *programs)
{
	return &programs->skeleton->bss->landmarks;
}

uint64_t programs_hotplug_steps(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->hotplug_steps, __ATOMIC_RELAXED);
}

int programs_iterate(const struct bpf_link *link, struct buffer *output)
{
	auto_close int fd = bpf_iter_create(bpf_link__fd(link));
	int r = fd < 0 ? fd : -EAGAIN;

	/* The kernel pauses with EAGAIN after a long run of tasks for which nothing is written. */
	while (fd >= 0 && r == -EAGAIN)
		r = buffer_read_fd(output, fd, SIZE_MAX);
	return r;
}

/* Passes on the records at the start of @output, and removes them. The last waits for the next
 * read, unless @is_complete, since a RECORD_SWEPT_TOO_LATE may follow it. */
static void take_swept(struct programs *programs, struct buffer *output, bool is_complete,
		       record_handler_fn *handle, void *context)
{
	size_t at = 0;

	while (at + sizeof(struct record) <= output->size) {
		struct swept_record *record = (void *)(output->data + at);
		size_t next = at + record->header.size_bytes;
		bool has_next = next + sizeof(struct record) <= output->size;

		if (!has_next && (!is_complete || next > output->size))
			break;
		at = next;
		if (record->header.type != RECORD_SWEPT)
			continue;
		if (has_next &&
		    ((struct record *)(output->data + next))->type == RECORD_SWEPT_TOO_LATE)
			record->wait_id = 0;
		programs->swept_count += record->wait_id != 0;
		handle(context, xmemdup(record, record->header.size_bytes));
	}
	output->size -= at;
	memmove(output->data, output->data + at, output->size);
}

int programs_sweep(struct programs *programs, uint64_t until_ns, record_handler_fn *handle,
		   void *context)
{
	auto_buffer output = { 0 };

	programs->skeleton->bss->sweep_until_ns = until_ns;
	programs->swept_count = 0;
	fd_close(&programs->sweep_fd);
	programs->sweep_fd = bpf_iter_create(bpf_link__fd(programs->skeleton->links.dwell_sweep));
	if (programs->sweep_fd < 0)
		return programs->sweep_fd;
	for (;;) {
		ssize_t size = read(programs->sweep_fd, buffer_extend(&output, SWEEP_READ_BYTES),
				    SWEEP_READ_BYTES);
		int r = size < 0 ? -errno : 0;
		bool is_complete = size <= 0 && r != -EAGAIN && r != -EINTR;

		output.size -= SWEEP_READ_BYTES - MAX(size, 0);
		take_swept(programs, &output, is_complete, handle, context);
		if (is_complete)
			return r;
		record_ring_read(&programs->ring, handle, context);
	}
}

int programs_set_code(struct programs *programs, const struct process_key *key,
		      const struct process_code *code)
{
	int fd = bpf_map__fd(programs->skeleton->maps.dwell_processes);

	return code ? bpf_map_update_elem(fd, key, code, BPF_ANY) : bpf_map_delete_elem(fd, key);
}

static void add_source_stats(struct source_stats *sum, const struct source_stats *stats)
{
	for (int state = 0; state < STATE_COUNT; state++)
		sum->kept[state] += stats->kept[state];
	for (int end = 0; end < WALK_END_COUNT; end++)
		sum->walks[end] += stats->walks[end];
	weights_add(&sum->lost, &stats->lost);
	sum->new_counts += stats->new_counts;
	sum->spent_ns += stats->spent_ns;
	sum->longest_ns = MAX(sum->longest_ns, stats->longest_ns);
}

struct cpu_state programs_sum_cpus(const struct programs *programs)
{
	struct cpu_state sum = { 0 };
	uint64_t now_ns = clock_now_ns();

	for (unsigned i = 0; i < programs->cpu_count; i++) {
		const struct cpu_state *cpu = &programs->cpus[i];

		sum.switches += cpu->switches;
		sum.lost_waker_ns += cpu->lost_waker_ns;
		sum.dropped_records += cpu->dropped_records;
		sum.refused_stacks += cpu->refused_stacks;
		sum.budget.threshold_ns = MAX(sum.budget.threshold_ns,
					      wait_budget_threshold_ns(&cpu->budget, now_ns));
		for (int source = 0; source < SOURCE_COUNT; source++)
			add_source_stats(&sum.stats[source], &cpu->stats[source]);
	}
	sum.budget.threshold_ns = MIN(sum.budget.threshold_ns, WAIT_LONGEST_SAMPLED_NS);
	return sum;
}

uint64_t programs_take_peak_threshold(struct programs *programs)
{
	uint64_t peak_ns = 0, now_ns = clock_now_ns();

	for (unsigned i = 0; i < programs->cpu_count; i++) {
		struct wait_budget *budget = &programs->cpus[i].budget;
		uint64_t taken_ns = __atomic_exchange_n(&budget->peak_threshold_ns,
							wait_budget_threshold_ns(budget, now_ns),
							__ATOMIC_RELAXED);

		peak_ns = MAX(peak_ns, taken_ns);
	}
	return MIN(peak_ns, WAIT_LONGEST_SAMPLED_NS);
}

uint64_t programs_map_bytes(int fd)
{
	auto_free char *file = xasprintf("fdinfo/%d", fd);

	return fd < 0 ? 0 : usage_read_number(getpid(), file, "\nmemlock:");
}

uint64_t programs_memory_bytes(const struct programs *programs)
{
	uint64_t bytes = programs_map_bytes(programs->counts.fds[0]) +
			 programs_map_bytes(programs->counts.fds[1]) + programs->runtimes.map_bytes;
	struct bpf_map *map;

	/* Before Linux 6.4 the kernel leaves out a ring's pages. */
	bpf_object__for_each_map(map, programs->skeleton->obj)
		bytes += map == programs->skeleton->maps.dwell_ring
				 ? programs->ring.size_bytes
				 : programs_map_bytes(bpf_map__fd(map));
	return bytes;
}
