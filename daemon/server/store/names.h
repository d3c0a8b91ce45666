/* A chapter's dictionary: its labels, stacks and names, each stored once. It only grows, so each
 * window stores just the records that are new with it.
 *
 * A record is a text or a row of numbers, some of which are the IDs of other records. IDs count
 * from 1 in each table, and 0 is none. Labels and frames are two streams, since a timeline needs
 * only the first. The numbers of tables, streams and fields are part of the format. */
#pragma once

#include "base/alloc.h"
#include "base/array.h"
#include "base/map.h"
#include "server/store/wire.h"

enum names_stream {
	STREAM_LABELS,
	STREAM_FRAMES,
	NAMES_STREAMS
};

enum names_table {
	NAMES_NUMBER, /* no table: a field that refers to nothing */
	NAMES_TEXTS,
	/* The sample kind, then a name, a text and a number for each label. Labels go by name, so
	 * that a release can add some. */
	NAMES_LABELS,
	NAMES_THREADS, /* the labels tid and thread */
	NAMES_STRINGS,
	/* A path and a build ID, then the runtime of the frames that refer to this record, unless
	 * runtime_notes_implied_by() the path gives it. */
	NAMES_MODULES,
	NAMES_FUNCTIONS,
	NAMES_LOCATIONS, /* address, module, kind, naming, then a function and a line for each */
	NAMES_STACKS,    /* root first */
	NAMES_SITES,     /* labels and a stack */
	NAMES_TABLES,
};

enum {
	NAMES_MAX_FIELDS = 1024,
	LABELS_FIXED_FIELDS = 1,
	LABELS_REPEATED_FIELDS = 3,
	MODULE_FIXED_FIELDS = 2,
	LOCATION_MODULE_FIELD = 1,
	LOCATION_FIXED_FIELDS = 4,
	LOCATION_REPEATED_FIELDS = 2,
};

struct names_record {
	size_t count;
	uint64_t fields[NAMES_MAX_FIELDS];
};

struct names {
	struct buffer streams[NAMES_STREAMS];
	size_t saved_bytes[NAMES_STREAMS];
	ARRAY(uint32_t) offsets[NAMES_TABLES];
	struct map ids; /* by hash, of what has been added rather than loaded */
	bool is_damaged;
};

#define NAMES_EMPTY ((struct names){ .ids = MAP_OF(uint64_t, uint32_t) })

uint32_t names_add(struct names *names, enum names_table table, const uint64_t *fields,
		   size_t count);
uint32_t names_add_text(struct names *names, enum names_table table, const char *text);

static inline uint32_t names_count(const struct names *names, enum names_table table)
{
	return (uint32_t)names->offsets[table].count;
}

/* @id must be 0, which gives "" or zeroes, or exist. So do the IDs in the @record. One that makes
 * no sense is read as zeroes, and marks @names as damaged. */
void names_get(struct names *names, enum names_table table, uint32_t id,
	       struct names_record *record);
const char *names_get_text(struct names *names, enum names_table table, uint32_t id);
/* Returns the table that a field of a record refers to. */
enum names_table names_field_table(enum names_table table, size_t field);
/* Returns the enum label_key of a label's name, or -ENOENT for one of a later release. */
int names_label_key(struct names *names, uint32_t text);
uint32_t names_site_labels(struct names *names, uint32_t site);

/* Compresses what is new in @stream since the last call, if anything is. */
void names_save(struct names *names, enum names_stream stream, struct buffer *packed);
/* Adds what names_save() made. Returns false if it is damaged. */
bool names_load(struct names *names, enum names_stream stream, struct wire packed);
/* Ends each stream before a record that refers to one that has not been loaded. Returns whether
 * there was any. */
bool names_trim(struct names *names);

size_t names_size_bytes(const struct names *names);
void names_clear(struct names *names);
