/* The places in one file where probes can go. The worker finds them, and the daemon checks its
 * word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

enum {
	SITES_MAX_COUNT = 1 << 16,
	SITES_MAX_HINTS = 32,
};

/* Why a place can take no probe. */
enum site_fault {
	FAULT_NONE,
	FAULT_RESOLVER,
	FAULT_PART,
	FAULT_NO_ENTRY,
	FAULT_INSTRUCTION,
	FAULT_NO_NOP,
	FAULT_SEMAPHORE,
	FAULT_COUNT
};

/* Why a function can take no return probe. */
enum site_hazard {
	HAZARD_NONE,
	/* Of a whole file, the gravest last. */
	HAZARD_SWITCHES_STACKS,
	HAZARD_EXCEPTIONS,
	HAZARD_RUNTIME,
	HAZARD_LOADER,
	HAZARD_GO,
	/* Of one function. */
	HAZARD_RETURN_ADDRESS,
	HAZARD_CALLS_BACK,
	HAZARD_OPAQUE,
	HAZARD_LOOPS,
	HAZARD_COUNT
};

struct object_site {
	char *name; /* a function's as in profiles, or a marker's PROVIDER:NAME */
	struct site_facts {
		uint64_t offset, semaphore_offset; /* in the file */
		uint32_t fault, hazard;
	} facts;
};

/* All zeroes is none. */
struct object_sites {
	struct sites_summary {
		uint32_t machine; /* EM_X86_64 or EM_AARCH64; with 0, nothing more is known */
		uint32_t is_program, is_stripped;
		uint32_t unlisted_count; /* of the matches, if they are too many to list */
	} summary;
	ARRAY(struct object_site) list; /* by name, then by offset */
	/* The nearest names if the list is empty, else the implementations of a resolver. */
	ARRAY(char *) hints;
};

#define auto_sites __attribute__((cleanup(object_sites_clear))) struct object_sites

void object_sites_encode(const struct object_sites *sites, struct buffer *out);
/* Fills the empty @sites from bytes that nobody vouches for. Afterwards every fault and hazard
 * exists, and every name is printable UTF-8 of bounded length. Returns 0 or -ENOEXEC. */
int object_sites_decode(struct object_sites *sites, const struct buffer *bytes);
void object_sites_clear(struct object_sites *sites);
