/* A window in the terms of a dictionary, on its way into the store. */
#pragma once

#include "base/clock.h"
#include "server/store/head.h"
#include "server/store/tally.h"

/* The parts of a stored window, each compressed alone so that a query reads only its own. Their
 * numbers are part of the format. */
enum part {
	PART_RUNNING,
	PART_WAITING,
	PART_OTHER_KINDS, /* any number of them, which their labels tell apart */
	PART_LENGTHS,
	SAMPLE_PARTS,
	/* The first two again without stacks, for timelines. Its sites are IDs of labels. */
	PART_TOTALS = SAMPLE_PARTS,
	ENTRY_PARTS,
	PART_STALLS = ENTRY_PARTS,
	/* Threads that sleep through whole windows are not in PART_WAITING; see runs.h. */
	PART_RUNS,
	PARTS,
};

#define PART_BIT(part) (1U << (part))
#define DRAFT_PARTS ((PART_BIT(SAMPLE_PARTS) - 1) | PART_BIT(PART_STALLS))

enum {
	DRAFT_MAX_STALLS = 1000 /* of a window as it is first stored */
};

/* All zeroes is empty. */
struct draft {
	struct head head;
	struct tally parts[SAMPLE_PARTS];
	stall_list stalls;
};

/* Adds the samples and stalls of @window to @draft, and what they refer to to @names. */
void draft_import(struct draft *draft, const struct profile *window, struct names *names);
void draft_clear(struct draft *draft);
/* Returns the part that holds the samples of @kind in @state. */
enum part draft_part_of(enum sample_kind kind, unsigned state);

/* What the labels of a site say about it. */
struct site_facts {
	uint64_t process;
	unsigned kind, state;
	bool is_idle;
};

struct site_facts draft_site_facts(struct names *names, uint32_t labels);
/* Cuts @stalls down to @limit as stall_share.h says, with the brief ones among the idle. If it
 * @spares_notable, those that are neither all stay. Returns how many went. */
size_t draft_trim_stalls(stall_list *stalls, struct names *names, size_t limit,
			 bool spares_notable);
