/* The daemon's side of the maps, while the programs run. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/usage.h"
#include "collect/programs.h"
#include "collect/ring.h"
#include "dwell.skel.h"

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

/* libbpf's reader would stop at a record that is still being written, and so hide finished ones
 * behind it that the timeline counts on. It also maps the ring twice. */
size_t programs_read_ring(struct programs *programs,
			  void (*handle)(void *context, struct record *record), void *context)
{
	const char *data = (const char *)programs->ring_producer + getpagesize();
	uint64_t start = *programs->ring_consumer;
	uint64_t end = __atomic_load_n(programs->ring_producer, __ATOMIC_ACQUIRE);

	for (uint64_t position = start; position != end;) {
		const uint32_t *header =
			(const void *)(data + (position & (programs->ring_bytes - 1)));
		uint32_t word = __atomic_load_n(header, __ATOMIC_ACQUIRE);
		uint32_t size = word & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);

		if (word & BPF_RINGBUF_BUSY_BIT) {
			sched_yield();
			continue;
		}
		if (!(word & BPF_RINGBUF_DISCARD_BIT)) {
			struct record *record = xrealloc(NULL, 1, size);

			ring_copy(record, data, programs->ring_bytes, position + BPF_RINGBUF_HDR_SZ,
				  size);
			handle(context, record);
		}
		position += roundup(size + BPF_RINGBUF_HDR_SZ, sizeof(uint64_t));
		__atomic_store_n(programs->ring_consumer, position, __ATOMIC_RELEASE);
	}
	return end - start;
}

static int read_iterator(int fd, struct buffer *output)
{
	int r = fd < 0 ? fd : -EAGAIN;

	/* The kernel pauses with EAGAIN after a long run of tasks for which nothing is written. */
	while (fd >= 0 && r == -EAGAIN)
		r = buffer_read_fd(output, fd, SIZE_MAX);
	return r;
}

int programs_iterate(const struct bpf_link *link, struct buffer *output)
{
	auto_close int fd = bpf_iter_create(bpf_link__fd(link));

	return read_iterator(fd, output);
}

int programs_sweep(struct programs *programs, uint64_t until_ns,
		   void (*handle)(void *context, struct record *record), void *context)
{
	auto_buffer output = { 0 };

	programs->skeleton->bss->sweep_until_ns = until_ns;
	fd_close(&programs->sweep_fd);
	programs->sweep_fd = bpf_iter_create(bpf_link__fd(programs->skeleton->links.dwell_sweep));

	int r = read_iterator(programs->sweep_fd, &output);

	for (size_t at = 0; at < output.size;) {
		struct swept_record *record = (void *)(output.data + at);

		at += record->header.size_bytes;
		if (at > output.size)
			break;
		if (record->header.type != RECORD_SWEPT)
			continue;
		if (at < output.size &&
		    ((struct record *)(output.data + at))->type == RECORD_SWEPT_TOO_LATE)
			record->wait_id = 0;
		handle(context, xmemdup(record, record->header.size_bytes));
	}
	return r;
}

int programs_flip(struct programs *programs)
{
	int r = bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.dwell_counts),
				    &(uint32_t){ 0 },
				    &programs->count_fds[!programs->active_counts], BPF_ANY);

	if (r == 0)
		programs->active_counts = !programs->active_counts;
	return r;
}

size_t programs_drain(struct programs *programs,
		      void (*handle)(void *context, const struct sample_key *key,
				     const struct weights *weights),
		      void *context)
{
	struct map_drain drain = { .fd = programs->count_fds[!programs->active_counts] };
	struct sample_key keys[MAP_DRAIN_BATCH];
	struct weights weights[MAP_DRAIN_BATCH];
	size_t total = 0;

	for (uint32_t count; (count = map_drain_next(&drain, keys, weights)); total += count)
		for (uint32_t i = 0; i < count; i++)
			handle(context, &keys[i], &weights[i]);
	return total;
}

int programs_set_code(struct programs *programs, const struct image_key *key,
		      const struct image_code *code)
{
	int fd = bpf_map__fd(programs->skeleton->maps.dwell_images);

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
		sum.budget.threshold_ns = MAX(sum.budget.threshold_ns,
					      wait_budget_threshold_ns(&cpu->budget, now_ns));
		for (int source = 0; source < SOURCE_COUNT; source++)
			add_source_stats(&sum.stats[source], &cpu->stats[source]);
	}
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
	return peak_ns;
}

uint64_t programs_map_bytes(int fd)
{
	auto_free char *file = xasprintf("fdinfo/%d", fd);

	return fd < 0 ? 0 : usage_read_number(getpid(), file, "\nmemlock:");
}

uint64_t programs_memory_bytes(const struct programs *programs)
{
	uint64_t bytes = programs_map_bytes(programs->count_fds[0]) +
			 programs_map_bytes(programs->count_fds[1]);
	struct bpf_map *map;

	/* Before Linux 6.4 the kernel leaves out a ring's pages. */
	bpf_object__for_each_map(map, programs->skeleton->obj)
		bytes += map == programs->skeleton->maps.dwell_ring
				 ? programs->ring_bytes
				 : programs_map_bytes(bpf_map__fd(map));
	return bytes;
}
