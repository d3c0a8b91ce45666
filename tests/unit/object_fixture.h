/* For tests that build real programs in a scratch directory and ask workers about them. */
#pragma once

#include "collector/workers/objects.h"
#include "unit.h"

/* What fixture_describe() says of the label in_inner of samples/plain.c. */
#define FIXTURE_INLINED "inner plain.c:9 < middle plain.c:14 < exported plain.c:20"

struct fixture {
	char directory[64];
	struct spawner *spawner;
	struct objects *objects;
};

struct fixture_file {
	struct object_source source;
	struct object_info info;
};

extern struct fixture fixture;

/* A group's setup and teardown. In between, the scratch directory is the current one and $SAMPLES
 * names tests/unit/samples. */
int fixture_setup(void **state);
int fixture_teardown(void **state);
/* Replaces fixture.objects. Its data directory is "data". 0 is enough memory for any test. */
void fixture_restart(size_t worker_memory_bytes);

/* Runs a shell command that must succeed. Its output lasts until the next call. */
const char *fixture_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Opens and identifies @path as a process whose root is the directory @root would see it. */
struct fixture_file *fixture_open_in(const char *root, const char *path);
struct fixture_file *fixture_open(const char *path);
void fixture_file_free(struct fixture_file *file);
DEFINE_CLEANUP(fixture_file)

uint64_t fixture_offset_of_address(const char *path, uint64_t address);
/* The file offset of @symbol, according to nm. */
uint64_t fixture_offset_of(const char *path, const char *symbol);

/* Symbols, and then lines. */
int fixture_name(const struct object_source *source, const struct object_info *info,
		 const uint64_t *offsets, size_t count, struct object_names **out);
struct object_names *fixture_ask(const struct fixture_file *file, uint64_t offset);
/* Describes a place as "name file:line < name file:line", innermost first and without directories,
 * or as "" if it has no name. The text lasts until the next call. */
const char *fixture_describe(const struct fixture_file *file, uint64_t offset);
