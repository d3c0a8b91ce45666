#include "server/push/pusher.h"

#include <errno.h>
#include <pthread.h>

#include "base/log.h"
#include "base/thread.h"
#include "server/history/history.h"

#define REQUEST_TIMEOUT_NS (30 * NS_PER_S)
#define FLUSH_NS (400 * NS_PER_MS)

static const struct protocol *const protocol_table[PUSH_TARGETS] = {
	[PUSH_PYROSCOPE] = &protocol_pyroscope,
	[PUSH_OTLP] = &protocol_otlp,
};

struct target {
	struct courier *courier;
	struct sender *sender;
	struct named_thread thread;
};

struct pusher {
	struct target targets[PUSH_TARGETS];
};

static void run(void *argument)
{
	struct target *target = argument;

	while (!courier_has_deadline(target->courier)) {
		uint64_t wait_ns = sender_work(target->sender, history_steady_ns());

		courier_sleep(target->courier, clock_now_ns() + wait_ns);
	}
	sender_flush(target->sender, history_steady_ns());
}

static int start(struct target *target, const struct push_address *address,
		 struct sender_options options)
{
	const char *name = options.protocol->name;

	if (!address->url)
		return 0;

	int r = courier_new(options.protocol, address, REQUEST_TIMEOUT_NS, &target->courier);

	if (r < 0)
		return r;
	options.courier = target->courier;
	target->sender = sender_new(&options);
	r = thread_start(&target->thread, "dwell-push", run, target);
	return r < 0 ? log_error(r, "cannot start the thread that pushes to %s: %m", name) : 0;
}

int push_settings_check(const struct push_settings *settings, struct buffer *problem)
{
	for (int i = 0; i < PUSH_TARGETS; i++) {
		const struct push_address *address = &settings->addresses[i];
		const char *name = protocol_table[i]->name;

		if (!address->url &&
		    (address->auth_file || address->tenant_file || address->ca_file)) {
			buffer_printf(problem, "the files for %s are of no use without --%s-url",
				      name, name);
			return -EINVAL;
		}
	}
	return 0;
}

int push_settings_check_files(const struct push_settings *settings)
{
	for (int i = 0; i < PUSH_TARGETS; i++) {
		auto_buffer problem = { 0 };
		int r = courier_check_files(&settings->addresses[i], &problem);

		if (r < 0)
			return log_error(r, "cannot push to %s: %s", protocol_table[i]->name,
					 problem.data);
	}
	return 0;
}

int pusher_new(const struct push_settings *settings, struct history *history, const char *data_dir,
	       uint64_t start_ns, struct pusher **out)
{
	scoped(pusher) *pusher = xcalloc(1, sizeof(*pusher));

	for (int i = 0; i < PUSH_TARGETS; i++) {
		struct sender_options options = { .protocol = protocol_table[i],
						  .history = history,
						  .data_dir = data_dir,
						  .start_ns = start_ns,
						  .max_age_ns = settings->max_age_ns,
						  .extra_labels = settings->extra_labels,
						  .omits_waits = settings->omits_waits[i] };
		int r = start(&pusher->targets[i], &settings->addresses[i], options);

		if (r < 0)
			return r;
	}
	*out = take_ptr(pusher);
	return 0;
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	for (int i = 0; i < PUSH_TARGETS; i++)
		if (pusher->targets[i].thread.is_started)
			courier_set_deadline(pusher->targets[i].courier, clock_now_ns() + FLUSH_NS);
	for (struct target *target = pusher->targets; target < pusher->targets + PUSH_TARGETS;
	     target++) {
		thread_join(&target->thread);
		sender_free(target->sender);
		courier_free(target->courier);
	}
	free(pusher);
}

void pusher_get_stats(struct pusher *pusher, struct push_stats stats[PUSH_TARGETS])
{
	for (int i = 0; pusher && i < PUSH_TARGETS; i++)
		if (pusher->targets[i].sender)
			sender_get_stats(pusher->targets[i].sender, &stats[i]);
}
