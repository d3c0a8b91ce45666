/* A program whose rounds alternate between two phases. One spends 80% of its CPU time in parse()
 * and 20% in compress(), and the other the reverse. */
#pragma once

#include "stolen.h"

static FRAME long parse(long duration_ns)
{
	return burn_cpu(duration_ns);
}

static FRAME long compress(long duration_ns)
{
	return burn_cpu(duration_ns);
}

static FRAME _Noreturn void run_phases(long parse_ms)
{
	announce_ready();
	for (;; parse_ms = 50 - parse_ms) {
		long deadline_ns = await_cpu_deadline(), parse_ns = 0, compress_ns = 0;
		long start_stolen_ns = stolen_ns();

		while (cpu_ns() < deadline_ns) {
			parse_ns += parse(parse_ms * MS);
			compress_ns += compress((50 - parse_ms) * MS);
		}
		printf("parse=%ld compress=%ld stolen_ns=%ld\n", parse_ns, compress_ns,
		       stolen_since(start_stolen_ns));
	}
}
