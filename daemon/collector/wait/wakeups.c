#include "collector/wait/wakeups.h"

#define WAKEUP_PATIENCE_NS (120 * NS_PER_S)

struct wakeup {
	uint64_t wait_id;
	uint64_t seen_ns; /* when its sleeper was last known to be waiting for a CPU */
	struct thread_sample waker;
	struct userspace_walk *walk;
};

void wakeups_init(struct wakeups *wakeups)
{
	wakeups->by_tid = MAP_OF(uint32_t, struct wakeup);
}

void wakeups_clear(struct wakeups *wakeups)
{
	wakeups_forget(wakeups, UINT64_MAX);
	map_clear(&wakeups->by_tid);
}

static void remove_wakeup(struct wakeups *wakeups, struct wakeup *wakeup)
{
	thread_sample_clear(&wakeup->waker);
	userspace_walk_drop(wakeup->walk);
	map_remove(&wakeups->by_tid, map_key(&wakeups->by_tid, wakeup));
}

static struct thread_sample sight(const struct arrived_note *note)
{
	struct thread_sample sample = { note->record->key, known_stack_hold(note->stack),
					process_hold(note->process) };

	sample.key.stack = sample_key_loss(&sample.key);
	return sample;
}

static void end_wait(struct window *window, const struct arrived_note *note, struct wakeup *wakeup)
{
	struct ended_wait *wait = xcalloc(1, sizeof(*wait));
	bool is_settled = true;

	wait->sleeper = sight(note);
	wait->note = note->record->note;
	wait->waker.key.stack = wait->note.is_waker_dropped ? LOSS_BEHIND : LOSS_NO_WAKEUP;
	memcpy(wait->counts, note->record->weights.count, sizeof(wait->counts));
	if (note->walk)
		is_settled &= userspace_walk_fill_slot(note->walk, window, &wait->sleeper.stack);
	if (wakeup && wakeup->wait_id == wait->note.wait_id) {
		wait->has_waker = true;
		wait->waker = wakeup->waker;
		wakeup->waker = (struct thread_sample){ 0 };
		if (wakeup->walk)
			is_settled &=
				userspace_walk_fill_slot(wakeup->walk, window, &wait->waker.stack);
	}
	single_waits_add(&window->waits, wait, is_settled);
}

void wakeups_take_note(struct wakeups *wakeups, struct window *window,
		       const struct arrived_note *note)
{
	const struct note_record *record = note->record;
	struct wakeup *earlier = map_get(&wakeups->by_tid, &record->note.tid);

	if (record->note.role == NOTE_RESUME)
		end_wait(window, note, earlier);
	if (earlier)
		remove_wakeup(wakeups, earlier);
	if (record->note.role == NOTE_WAKER)
		*(struct wakeup *)map_put(&wakeups->by_tid, &record->note.tid, NULL) =
			(struct wakeup){ record->note.wait_id, record->header.time_ns, sight(note),
					 userspace_walk_hold(note->walk) };
}

const struct thread_sample *wakeups_confirm(struct wakeups *wakeups,
					    const struct swept_record *record)
{
	struct wakeup *wakeup = map_get(&wakeups->by_tid, &record->key.tid);

	if (!wakeup || wakeup->wait_id != record->wait_id)
		return NULL;
	wakeup->seen_ns = record->header.time_ns;
	return &wakeup->waker;
}

void wakeups_forget(struct wakeups *wakeups, uint64_t now_ns)
{
	map_foreach(struct wakeup, wakeup, &wakeups->by_tid)
		if (wakeup->seen_ns + WAKEUP_PATIENCE_NS < now_ns)
			remove_wakeup(wakeups, wakeup);
	map_shrink(&wakeups->by_tid);
}
