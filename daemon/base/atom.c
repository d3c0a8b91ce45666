#include "base/atom.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"

struct atom {
	struct atoms *atoms;
	size_t holds;
	char text[];
};

static struct atom *atom_of(const char *text)
{
	return (struct atom *)(text - offsetof(struct atom, text));
}

void atoms_init(struct atoms *atoms)
{
	*atoms = (struct atoms){ .by_hash = MAP_OF(XXH128_hash_t, void *) };
}

void atoms_clear(struct atoms *atoms)
{
	map_clear(&atoms->by_hash);
}

const char *atom_get(struct atoms *atoms, const char *text)
{
	size_t length = strlen(text), size = sizeof(struct atom) + length + 1;
	XXH128_hash_t hash = XXH3_128bits(text, length);
	struct atom **atom = map_put(&atoms->by_hash, &hash, NULL);

	if (!*atom) {
		*atom = xcalloc(1, size);
		(*atom)->atoms = atoms;
		memcpy((*atom)->text, text, length + 1);
		atoms->size_bytes += size;
	}
	return atom_hold((*atom)->text);
}

const char *atom_hold(const char *atom)
{
	if (atom)
		atom_of(atom)->holds++;
	return atom;
}

void atom_drop(const char *atom)
{
	if (!atom || --atom_of(atom)->holds)
		return;

	struct atoms *atoms = atom_of(atom)->atoms;
	size_t length = strlen(atom);
	XXH128_hash_t hash = XXH3_128bits(atom, length);

	map_remove(&atoms->by_hash, &hash);
	atoms->size_bytes -= sizeof(struct atom) + length + 1;
	free(atom_of(atom));
}
