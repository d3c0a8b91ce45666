/* The tables that an OTLP request's profile refers to, and the memory of all its messages.
 *
 * Mappings, locations, functions and stacks have the IDs of the profile as their indexes. */
#pragma once

#include "base/interner.h"
#include "otlp.pb-c.h"
#include "profile/profile.h"

struct otlp_dictionary {
	Otlp__Dictionary message; /* whole after otlp_dictionary_finish() */
	const struct profile *profile;
	struct interner strings;
	struct map attribute_indexes;
	ARRAY(Otlp__Attribute *) attributes;
	ARRAY(void *) allocations;
};

/* These return memory that lasts as long as the dictionary. */
void *otlp_allocate(struct otlp_dictionary *dictionary, size_t count, size_t size);
void *otlp_new_message(struct otlp_dictionary *dictionary,
		       const ProtobufCMessageDescriptor *descriptor);
#define otlp_new(dictionary, name) otlp_new_message(dictionary, &otlp__##name##__descriptor)
Otlp__Value *otlp_new_value(struct otlp_dictionary *dictionary, const char *text);

/* Makes room for @count items in a list of @message. */
#define otlp_reserve(dictionary, message, list, count)                                             \
	((message)->list = otlp_allocate(dictionary, count, sizeof(__typeof__(*(message)->list))))
#define otlp_append(message, list, item) ((message)->list[(message)->n_##list++] = (item))

void otlp_dictionary_begin(struct otlp_dictionary *dictionary, const struct profile *profile);
/* These return an index. */
int32_t otlp_dictionary_add_string(struct otlp_dictionary *dictionary, const char *text);
int32_t otlp_dictionary_add_attribute(struct otlp_dictionary *dictionary, const char *key,
				      const char *value);
void otlp_dictionary_finish(struct otlp_dictionary *dictionary);
void otlp_dictionary_clear(struct otlp_dictionary *dictionary);
