/* Shared strings for one thread: each text is stored once, for as long as anybody holds it. */
#pragma once

#include "base/map.h"

struct atoms {
	struct map by_hash;
	size_t size_bytes;
};

void atoms_init(struct atoms *atoms);
/* Call once every atom has been dropped. */
void atoms_clear(struct atoms *atoms);

/* Returns a held copy of @text. */
const char *atom_get(struct atoms *atoms, const char *text);
/* These two take NULL. */
const char *atom_hold(const char *atom);
void atom_drop(const char *atom);
