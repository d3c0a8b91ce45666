/* The weights between two cuts, by stack and thread, before they have names. */
#pragma once

#include "abi/probe_maps.h"
#include "collector/window/single_waits.h"

struct window_entry {
	struct thread_sample sample; /* its stack is NULL if that is lost */
	struct weights weights;
};

/* What one capture has counted at one site. */
struct window_tally {
	uint64_t capture;
	uint32_t site;
	struct thread_sample sample;
	struct probe_tally tally;
};

struct window {
	uint64_t from_ns, to_ns;   /* when its cuts were due */
	uint64_t start_ns, end_ns; /* when they were made; the end is 0 while it is open */
	uint64_t flipped_ns;       /* later samples belong to the next window */
	uint64_t sampled_below_ns;
	ARRAY(struct window_entry) entries;
	struct map indexes;   /* into the entries, by the hash of a key */
	struct shares shares; /* in entries */
	struct single_waits waits;
	ARRAY(struct window_tally *) tallies;
	size_t limit_bytes;
	uint32_t shed_labels; /* LABEL_BIT()s that some entries have lost */
	bool has_unlabelled_time;
	unsigned awaited_stacks; /* weights and waits that wait for a walk in user space */
	bool is_naming;
};

struct window *window_new(uint64_t from_ns, uint64_t start_ns, size_t limit_bytes);
void window_free(struct window *window);

/* Of key->stack it takes only the cause of a loss, if @stack is NULL. */
void window_add(struct window *window, const struct sample_key *key, struct known_stack *stack,
		struct process *process, const struct weights *weights);
/* Adds weight of which only the state is known. */
void window_add_unlabelled(struct window *window, enum loss cause, const struct weights *weights);
/* Takes over what @tally holds. Returns the copy, whose stack may be filled in later. */
struct window_tally *window_add_tally(struct window *window, const struct window_tally *tally);
/* Whether it should be cut soon, to keep all its detail. */
bool window_is_filling(const struct window *window);
