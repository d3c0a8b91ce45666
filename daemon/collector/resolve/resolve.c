#include "collector/resolve/resolve.h"

#include <xxhash.h>

#include "collector/resolve/resolution.h"

struct explained_site {
	uint32_t stack, labels[LABEL_COUNT];
	struct wait_facts facts;
};

static const char *const state_names[STATE_COUNT] = {
	[STATE_RUNNING] = LABEL_STATE_RUNNING,
	[STATE_RUNNABLE] = LABEL_STATE_RUNNABLE,
	[STATE_BLOCKED] = LABEL_STATE_BLOCKED,
};

static void set_label(struct resolution *work, struct label_set *labels, enum label_key key,
		      const char *value)
{
	labels->values[key] = profile_intern_string(work->profile, value);
}

/* For the few constants that every entry needs. */
static uint32_t intern_word(struct resolution *work, const char *word)
{
	uint32_t *id = map_put(&work->words, &word, NULL);

	return *id = *id ?: profile_intern_string(work->profile, word);
}

/* Rules see no numbers, so all the threads and processes at one site share an explanation. */
static struct explanation explain(struct resolution *work, const struct thread_sample *sample,
				  const struct label_set *labels)
{
	struct explained_site site = { .stack = resolution_stack(work, sample, true),
				       .facts = sample->key.facts };
	bool is_new;

	site.facts.flags &= ~WAIT_THROTTLED;
	for (int key = 0; key < LABEL_COUNT; key++)
		site.labels[key] = label_table[key].is_number ? 0 : labels->values[key];

	uint64_t hash = XXH3_64bits(&site, sizeof(site));
	struct explanation *explanation = map_put(&work->explanations, &hash, &is_new);

	if (is_new)
		*explanation = explainer_explain(work->resolver->explainer, work->profile,
						 site.stack, labels, site.facts);
	return *explanation;
}

/* Returns all labels of the time that a thread spent in @state. */
static struct label_set label_time(struct resolution *work, const struct thread_sample *sample,
				   enum thread_state state)
{
	struct label_set labels = resolution_labels(work, sample);
	struct explanation explanation = {
		sample->key.facts.flags & WAIT_THROTTLED ? REASON_THROTTLED : REASON_CPU, false
	};

	if (state == STATE_BLOCKED) {
		explanation = explain(work, sample, &labels);
		if (sample->stack)
			sample->stack->was_idle = explanation.is_idle;
	}
	labels.values[LABEL_STATE] = intern_word(work, state_names[state]);
	labels.values[LABEL_IDLE] =
		intern_word(work, explanation.is_idle ? LABEL_TRUE : LABEL_FALSE);
	if (state != STATE_RUNNING)
		labels.values[LABEL_REASON] =
			intern_word(work, label_reason_names[explanation.reason]);
	return labels;
}

static int64_t whole_count(uint64_t count)
{
	return (int64_t)((count + COUNT_ONE / 2) / COUNT_ONE);
}

static void add_entry(struct resolution *work, const struct thread_sample *sample,
		      const struct weights *weights)
{
	for (int state = 0; state < STATE_COUNT; state++) {
		if (!whole_count(weights->count[state]) && !weights->ns[state])
			continue;

		struct label_set labels = label_time(work, sample, state);

		profile_add(work->profile, resolution_stack(work, sample, state != STATE_RUNNING),
			    &labels, whole_count(weights->count[state]),
			    (int64_t)weights->ns[state]);
	}
}

/* Returns the waker's stack, and overwrites @labels. */
static uint32_t name_waker(struct resolution *work, const struct thread_sample *waker,
			   struct label_set *labels)
{
	const char *stand_in;
	uint32_t stack = resolution_waker_stack(work, waker, &stand_in);

	*labels = stand_in ? (struct label_set){ 0 } : resolution_labels(work, waker);
	if (stand_in)
		set_label(work, labels, LABEL_COMM, stand_in);
	return stack;
}

static void add_detail(struct resolution *work, const struct wait_detail *detail)
{
	struct label_set labels = label_time(work, &detail->sleeper, detail->state), waker;
	struct profile_sample sample = { .count = (int64_t)detail->count,
					 .weight = (int64_t)detail->weight_ns,
					 .longest_ns = (int64_t)detail->longest_ns };

	if (detail->kind == SAMPLE_LENGTH) {
		sample.stack = resolution_stack(work, &detail->sleeper, true);
	} else {
		sample.stack = name_waker(work, &detail->waker, &waker);
		sample.count = whole_count(detail->count);
		labels.values[LABEL_WAKER_PID] = waker.values[LABEL_PID];
		labels.values[LABEL_WAKER_COMM] = waker.values[LABEL_COMM];
	}
	labels.kind = detail->kind;
	labels.length_class = detail->length_class;
	sample.labels = profile_intern_labels(work->profile, &labels);
	profile_add_sample(work->profile, &sample);
}

static struct profile_stall describe_wait(struct resolution *work,
					  const struct thread_sample *sleeper, uint64_t start_ns,
					  uint64_t blocked_ns, uint64_t runnable_ns)
{
	struct label_set labels = label_time(
		work, sleeper, blocked_ns > runnable_ns ? STATE_BLOCKED : STATE_RUNNABLE);

	return (struct profile_stall){ .start_unix_ns = clock_to_unix_ns(start_ns),
				       .duration_ns = blocked_ns + runnable_ns,
				       .runnable_ns = runnable_ns,
				       .stack = resolution_stack(work, sleeper, true),
				       .labels = profile_intern_labels(work->profile, &labels) };
}

/* Work that arrives and then waits for a CPU is a stall of its own, or idleness would hide it. */
static bool hides_stall(struct resolution *work, const struct thread_sample *sleeper,
			uint64_t blocked_ns, uint64_t runnable_ns)
{
	if (!blocked_ns || runnable_ns < STALL_MIN_NS)
		return false;

	struct label_set labels = label_time(work, sleeper, STATE_BLOCKED);

	return profile_is_idle(work->profile, &labels);
}

static void add_stall(struct resolution *work, const struct ended_wait *wait, uint64_t start_ns,
		      uint64_t blocked_ns, uint64_t runnable_ns)
{
	struct profile_stall stall =
		describe_wait(work, &wait->sleeper, start_ns, blocked_ns, runnable_ns);
	struct label_set waker;

	if (wait->has_waker && blocked_ns) {
		stall.waker_stack = name_waker(work, &wait->waker, &waker);
		stall.waker_labels = profile_intern_labels(work->profile, &waker);
	}
	if (stall.duration_ns >= STALL_MIN_NS)
		profile_add_stall(work->profile, PROFILE_STALLS, &stall);
}

static void add_ended_wait(struct resolution *work, const struct ended_wait *wait)
{
	const struct wait_note *note = &wait->note;
	uint64_t start_ns = note->wait_id - note->unseen_ns;
	uint64_t blocked_ns = note->unseen_ns + note->blocked_ns;
	bool is_split = hides_stall(work, &wait->sleeper, blocked_ns, note->runnable_ns);

	add_stall(work, wait, start_ns, blocked_ns, is_split ? 0 : note->runnable_ns);
	if (is_split)
		add_stall(work, wait, start_ns + blocked_ns, 0, note->runnable_ns);
}

static void add_thread(struct resolution *work, const struct swept_thread *thread, uint64_t now_ns)
{
	const struct thread_sample *sample = &thread->sample;
	uint64_t blocked_ns = thread->blocked_ns;
	struct label_set labels;

	if (thread->state == STATE_BLOCKED && !thread->has_stack) {
		labels = resolution_labels(work, sample);
		set_label(work, &labels, LABEL_STATE, LABEL_STATE_BLOCKED);
		set_label(work, &labels, LABEL_IDLE, LABEL_FALSE);
	} else {
		labels = label_time(work, sample, thread->state);
	}
	if (thread->state == STATE_RUNNABLE && thread->has_stack &&
	    hides_stall(work, sample, blocked_ns, STALL_MIN_NS))
		blocked_ns = 0;

	uint64_t duration_ns = blocked_ns + thread->runnable_ns;

	profile_add_stall(
		work->profile, PROFILE_THREADS,
		&(struct profile_stall){
			.start_unix_ns = clock_to_unix_ns(now_ns - duration_ns),
			.duration_ns = duration_ns,
			.runnable_ns = thread->runnable_ns,
			.stack = thread->has_stack ? resolution_stack(work, sample, true) : 0,
			.labels = profile_intern_labels(work->profile, &labels) });
}

struct wanted_names {
	struct resolver *resolver;
	struct map seen;
	ARRAY(uint64_t) kernel_addresses;
};

static void want_names(void *context, const struct thread_sample *sample)
{
	struct wanted_names *wanted = context;
	const struct known_stack *stack = sample->stack;

	known_stack_want_names(stack, sample->process, wanted->resolver->runtimes, false);
	for (size_t i = 0; stack && i < stack->shape.kernel_count; i++) {
		bool is_new;

		map_put(&wanted->seen, &stack->frames[i], &is_new);
		if (is_new)
			array_push(&wanted->kernel_addresses, stack->frames[i]);
	}
}

static void want_names_kept(struct resolver *resolver, const struct thread_sample *sleeper)
{
	known_stack_want_names(sleeper->stack, sleeper->process, resolver->runtimes, true);
}

/* Code cannot be replaced under a thread that waits in it. */
static void keep_names_of_long_waits(struct resolver *resolver, const struct window *window)
{
	array_foreach(thread, &window->waits.threads)
		if ((*thread)->blocked_ns + (*thread)->runnable_ns >=
		    window->end_ns - window->start_ns)
			want_names_kept(resolver, &(*thread)->sample);
	array_foreach(wait, &window->waits.stalls)
		if ((*wait)->note.wait_id <= window->start_ns)
			want_names_kept(resolver, &(*wait)->sleeper);
}

void resolve_keep_waker(struct resolver *resolver, const struct thread_sample *waker,
			uint64_t now_ns)
{
	cgroups_use(resolver->cgroups, waker->key.cgroup_id, now_ns);
	known_stack_want_names(waker->stack, waker->process, resolver->runtimes, false);
}

void resolve_want_names(struct resolver *resolver, const struct window *window)
{
	struct wanted_names wanted = { resolver, .seen = MAP_OF(uint64_t, char) };

	array_foreach(entry, &window->entries)
		want_names(&wanted, &entry->sample);
	single_waits_visit(&window->waits, want_names, &wanted);
	array_foreach(tally, &window->tallies)
		want_names(&wanted, &(*tally)->sample);
	keep_names_of_long_waits(resolver, window);
	runtimes_flush(resolver->runtimes, window->end_ns);
	/* Modules and BPF programs may have been loaded since the kernel's names were read. */
	kallsyms_refresh(resolver->kallsyms, wanted.kernel_addresses.items,
			 wanted.kernel_addresses.count);
	array_free(&wanted.kernel_addresses);
	map_clear(&wanted.seen);
}

struct profile *resolve_window(struct resolver *resolver, const struct window *window)
{
	struct resolution work;

	resolution_init(&work, resolver, profile_new());
	*profile_range(work.profile) = (struct profile_range){
		.start_unix_ns = clock_to_unix_ns(window->start_ns),
		.duration_ns = window->end_ns - window->start_ns,
		.period_ns = resolver->period_ns,
		.sampled_below_ns = window->sampled_below_ns,
		.shed_labels = window->shed_labels,
		.unlabelled_kinds =
			window->has_unlabelled_time << SAMPLE_TIME | window->waits.unlabelled_kinds,
		.shed_stalls = window->waits.shed_stalls,
	};
	array_foreach(entry, &window->entries)
		add_entry(&work, &entry->sample, &entry->weights);
	map_foreach(struct wait_detail *, detail, &window->waits.details)
		add_detail(&work, *detail);
	array_foreach(wait, &window->waits.stalls)
		add_ended_wait(&work, *wait);
	array_foreach(thread, &window->waits.threads)
		add_thread(&work, *thread, window->end_ns);
	return resolution_finish(&work);
}
