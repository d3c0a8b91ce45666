/* Loads the runtimes' programs, and hands them to the programs that walk stacks: the continuous
 * ones, and those of each capture. bpf/walk/dispatch.h is the kernel's side.
 *
 * Any thread may call these, but for the collector's: they wait for the verifier, or for a thread
 * that does. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "abi/maps.h"
#include "base/array.h"

struct bpf_map;
struct bpf_object;
struct bpf_program;

enum {
	MAX_WALKING_PROGRAMS = 4
};

/* The walking programs of one object. Its owner sets all but the last member. */
struct walking_set {
	struct bpf_object *object;
	const volatile struct program_settings *settings;
	uint32_t slot_count; /* of a capture; else 0 */
	struct walking_program {
		struct bpf_program *program; /* skipped if it is NULL or not loaded */
		struct bpf_map *runtimes;
	} programs[MAX_WALKING_PROGRAMS]; /* in the order in which they get a runtime */

	struct runtime_object {
		struct bpf_object *object; /* or NULL */
		uint64_t map_bytes;
	} runtimes[RUNTIME_IDS];
};

/* Returns a runtime's BPF object, as a skeleton's elf_bytes() does. */
typedef const void *runtime_elf_fn(size_t *size_bytes);

struct runtime_programs {
	pthread_mutex_t lock;
	struct walking_set continuous;
	ARRAY(struct walking_set *) captures;
	runtime_elf_fn *loaded[RUNTIME_IDS];
	_Atomic uint64_t map_bytes; /* what the kernel charges for the runtimes' own maps */
};

/* Call before any other thread uses libbpf. This one never waits. */
void runtime_programs_init(struct runtime_programs *programs, const struct walking_set *continuous);
/* Loads a runtime for all sets, also for those that are added later. Returns 0 or -errno. */
int runtime_programs_load(struct runtime_programs *programs, enum runtime_id runtime,
			  runtime_elf_fn *elf);
/* Gives a capture's set the runtimes that are loaded. It stays its owner's, who removes it before
 * closing its object. */
void runtime_programs_add_capture(struct runtime_programs *programs, struct walking_set *set);
void runtime_programs_remove_capture(struct runtime_programs *programs, struct walking_set *set);
/* Call when no other thread uses @programs any more. This one never waits. */
void runtime_programs_clear(struct runtime_programs *programs);

/* The continuous programs have scratch memory for each CPU and source. A capture's are preempted,
 * so they have an array with a part for each slot instead. The second returns 0 or -errno. */
bool walker_map_is_scratch(const struct bpf_map *map);
int walker_map_make_slots(struct bpf_map *map, uint32_t slot_count);
