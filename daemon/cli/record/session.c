#include "cli/record/session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/record/signals.h"
#include "link/captures.h"
#include "server/history/history.h"
#include "server/query/captured.h"

#define UNLIMITED_NS (NS_PER_S * 3600 * 24 * 365 * 10)
#define CUT_STEP_NS (10 * NS_PER_MS)

enum {
	/* Of --max-memory. */
	HISTORY_SHARE_DIVISOR = 8,
	/* Counted in polls, since the clock runs on while the job is suspended. */
	CUT_PATIENCE_POLLS = 60,
	POLL_TIMEOUT_MS = 1000,
};

struct session {
	struct launch *launch;
	struct spawner *spawner;
	struct schedule *schedule;
	struct history *history;
	struct collector *collector;
	struct captures *captures;
	const struct history_hold *hold;
	struct capture *capture; /* the query's, or NULL */
	int signal_fd;
	ARRAY(int) pidfds; /* of the processes that have yet to end */
	bool ends_with_processes, is_interrupted;
	uint64_t start_ns, start_unix_ns, elapsed_ns;
};

static void watch_process(struct session *session, pid_t pid)
{
	int pidfd = pidfd_open(pid, 0);

	if (pidfd >= 0)
		array_push(&session->pidfds, pidfd);
}

static void watch_processes(struct session *session, const struct collector_options *options)
{
	session->ends_with_processes = !session->launch && !options->cgroup_count;
	for (size_t i = 0; session->ends_with_processes && i < options->pid_count; i++)
		watch_process(session, options->pids[i]);
}

static void publish(void *context, struct profile *window, uint64_t from_ns, uint64_t to_ns)
{
	const struct session *session = context;

	history_publish(session->history, window, from_ns, to_ns);
}

static void tell_capture(void *context, struct capture_news news)
{
	const struct session *session = context;

	captures_take_news(session->captures, news);
}

int session_new(struct collector_options *options, struct launch *launch, struct session **out)
{
	scoped(session) *session = xcalloc(1, sizeof(*session));

	session->launch = launch;
	session->signal_fd = signals_watch(launch);

	int r = session->signal_fd < 0 ? session->signal_fd : spawner_new(&session->spawner);

	if (r == 0)
		r = schedule_new(&session->schedule);
	if (r == 0)
		r = captures_new(&session->captures);
	if (r == 0)
		r = history_new(schedule_as_booker(session->schedule),
				options->max_memory_bytes / HISTORY_SHARE_DIVISOR,
				&session->history);
	if (r < 0)
		return log_error(r, "cannot start recording: %m");
	if (launch) {
		options->pids = &launch->pid;
		options->pid_count = 1;
	}
	options->spawner = session->spawner;
	options->schedule = session->schedule;
	options->publish = publish;
	options->tell_capture = tell_capture;
	options->context = session;
	watch_processes(session, options);
	r = collector_new(options, &session->collector);
	if (r < 0)
		return r;
	captures_use(session->captures, collector_get_probing(session->collector));
	*out = take_ptr(session);
	return 0;
}

/* While there is a command, it decides what a signal means. */
static void take_signal(struct session *session, const struct signalfd_siginfo *received)
{
	int number = (int)received->ssi_signo;

	if (session->launch && !session->launch->has_ended)
		launch_handle_signal(session->launch, received);
	else if (signals_is_fatal(number))
		session->is_interrupted = true;
}

/* Waits for something to happen, and deals with it. Returns false if nothing did. */
static bool take_turn(struct session *session)
{
	int *last =
		session->pidfds.count ? &session->pidfds.items[session->pidfds.count - 1] : NULL;
	struct pollfd watched[] = { { last ? *last : -1, POLLIN, 0 },
				    { session->signal_fd, POLLIN, 0 },
				    { history_fd(session->history), POLLIN, 0 },
				    { captures_fd(session->captures), POLLIN, 0 } };
	struct signalfd_siginfo received;

	if (poll(watched, COUNT_OF(watched), POLL_TIMEOUT_MS) == 0)
		return false;
	if (last && watched[0].revents) {
		fd_close(last);
		session->pidfds.count--;
	}
	while (signals_read(session->signal_fd, &received))
		take_signal(session, &received);
	eventfd_read(watched[3].fd, &(eventfd_t){ 0 });
	history_update(session->history);
	return true;
}

/* Waits until the history has all that happened before @time_ns. */
static int await_cut(struct session *session, uint64_t time_ns)
{
	static const struct time_span instant = { 0 };
	const struct history_hold *cut;
	int polls = 0;

	/* A booking may share an earlier cut, which would leave the last moments out. */
	for (uint64_t when_ns = time_ns;; when_ns += CUT_STEP_NS) {
		cut = history_hold_at(session->history, when_ns, &instant, 0);
		if (cut->to_ns >= time_ns)
			break;
		history_release(session->history, cut);
	}
	while (!history_covers(session->history, cut) && polls < CUT_PATIENCE_POLLS)
		polls += !take_turn(session);
	history_release(session->history, cut);
	if (polls < CUT_PATIENCE_POLLS)
		return 0;
	return log_error(-ETIMEDOUT, "the profile did not arrive: %s",
			 collector_get_trouble(session->collector) ?: "the collector is stuck");
}

static int await_capture(struct session *session, struct capture *capture, enum capture_state state)
{
	for (int polls = 0; capture_get_state(capture) < state; polls += !take_turn(session))
		if (polls == CUT_PATIENCE_POLLS)
			return log_error(-ETIMEDOUT,
					 "a probed process or its file system is stuck");
	if (capture_get_state(capture) != CAPTURE_ENDED)
		return 0;

	const struct capture_outcome *outcome = capture_get_outcome(capture);

	return outcome->error ? log_error(outcome->error, "%s", outcome->problem.data) : 0;
}

int session_probe(struct session *session, struct query *query, uint64_t limit_ns)
{
	struct capture_options options = { &query->probes, .duration_ns = limit_ns ?: UNLIMITED_NS,
					   .expected_pid =
						   session->launch ? session->launch->pid : 0 };
	int r = capture_start(session->captures, &options, NULL, &query->capture);

	session->capture = query->capture;
	return r < 0 ? log_error(r, "cannot start the probes: %m")
		     : await_capture(session, query->capture, CAPTURE_PROBING);
}

static bool is_over(struct session *session)
{
	if (session->launch)
		return session->launch->has_ended;
	/* Once its probes are detached for their cost, nothing more can come. */
	if (session->capture && capture_get_state(session->capture) == CAPTURE_ENDED)
		return true;
	return session->is_interrupted || clock_now_ns() >= session->hold->to_ns ||
	       (session->ends_with_processes && !session->pidfds.count);
}

/* Makes the present the end of the recording. */
static int finish(struct session *session)
{
	uint64_t end_ns = MIN(clock_now_ns(), session->hold->to_ns);

	session->elapsed_ns = end_ns - session->start_ns;
	return await_cut(session, end_ns);
}

int session_run(struct session *session, uint64_t limit_ns, uint32_t needed_labels)
{
	session->hold = history_hold(session->history,
				     &(struct time_span){ .next_ns = limit_ns ?: UNLIMITED_NS },
				     needed_labels);

	int r = await_cut(session, session->hold->from_ns);

	if (r < 0)
		return r;

	session->start_ns = session->launch ? clock_now_ns() : session->hold->from_ns;
	session->start_unix_ns = clock_to_unix_ns(session->start_ns);
	if (session->launch && !launch_release(session->launch))
		return -ECANCELED;
	if (!session->launch)
		log_info("recording; Ctrl-C ends it");
	while (!is_over(session))
		take_turn(session);
	if (!spawner_is_alive(session->spawner))
		log_warning("dwell-spawner was killed, so stacks and names are missing");
	return finish(session);
}

struct leftovers session_find_leftovers(struct session *session)
{
	scoped(profile) *threads = history_select(session->history, session->hold,
						  &(struct selection){ .parts = SELECT_THREADS });

	return leftovers_find(threads);
}

int session_await_leftovers(struct session *session)
{
	/* Whoever ends the command with a signal wants the recording to end. */
	session->is_interrupted |= session->launch->status > LAUNCH_SIGNALLED;

	/* Those that are left may leave others in turn. */
	for (bool is_first = true; !session->is_interrupted; is_first = false) {
		auto_leftovers leftovers = session_find_leftovers(session);

		if (!leftovers.list.count)
			break;

		auto_free char *names = leftovers_describe(&leftovers);

		if (is_first)
			log_info("the command has ended; waiting for %s, or for Ctrl-C", names);
		array_foreach(leftover, &leftovers.list)
			watch_process(session, leftover->pid);
		while (session->pidfds.count && !session->is_interrupted)
			take_turn(session);

		int r = finish(session);

		if (r < 0)
			return r;
	}
	return 0;
}

/* The first window opens while the command is still held, for as long as dwell takes to get ready.
 * That time would dilute every rate, and the scale of a difference. */
static void start_at_release(const struct session *session, struct profile_range *range)
{
	uint64_t held_ns = session->start_unix_ns - range->start_unix_ns;

	/* Otherwise the clock was set meanwhile. */
	if (held_ns < range->duration_ns) {
		range->start_unix_ns += held_ns;
		range->duration_ns -= held_ns;
	}
}

/* What the process did while it was held is dwell's doing, not the command's. The caller frees the
 * array of the filters. */
static struct selection leave_out_holding(const struct session *session,
					  const struct selection *selection)
{
	struct selection own = *selection;

	memset(&own.filters, 0, sizeof(own.filters));
	array_foreach(filter, &selection->filters)
		array_push(&own.filters, *filter);
	if (session->launch)
		array_push(&own.filters, (struct filter){ LABEL_COMM, .excludes = true,
							  .text = LAUNCH_HELD_COMM });
	return own;
}

struct profile *session_select(struct session *session, const struct selection *selection)
{
	struct selection own = leave_out_holding(session, selection);
	struct profile *profile = history_select(session->history, session->hold, &own);

	array_free(&own.filters);
	if (session->launch)
		start_at_release(session, profile_range(profile));
	return profile;
}

int session_select_capture(struct session *session, struct query *query,
			   struct query_result *result)
{
	capture_stop(query->capture);

	int r = await_capture(session, query->capture, CAPTURE_ENDED);

	if (r < 0)
		return r;

	struct query own = *query;

	own.selection = leave_out_holding(session, &query->selection);
	captured_select(&own, result);
	array_free(&own.selection.filters);

	struct profile_range *range = profile_range(result->profile);

	if (session->launch) {
		start_at_release(session, range);
		range->duration_ns = MIN(range->duration_ns, session->elapsed_ns);
	}
	return 0;
}

uint64_t session_elapsed_ns(const struct session *session)
{
	return session->elapsed_ns;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	collector_free(session->collector);
	captures_free(session->captures);
	if (session->hold)
		history_release(session->history, session->hold);
	history_free(session->history);
	schedule_free(session->schedule);
	spawner_free(session->spawner);
	array_foreach(pidfd, &session->pidfds)
		fd_close(pidfd);
	array_free(&session->pidfds);
	fd_close(&session->signal_fd);
	free(session);
}
