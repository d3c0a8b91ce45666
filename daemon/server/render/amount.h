/* Weights as people read them. */
#pragma once

#include <stdint.h>

/* Returned by value, so that amount_format(…).text can be an argument. */
struct amount {
	char text[32];
};

/* Three digits and a unit, as in "1.52 s", "-340 KiB" or "12.5 M". @unit is a profile type's,
 * and a "count" keeps all its digits. */
struct amount amount_format(int64_t value, const char *unit);
/* The same, with a sign unless it is 0. */
struct amount amount_format_change(int64_t change, const char *unit);
/* "12.5%". Only nothing is "0%", and only all is "100%". */
struct amount amount_format_share(int64_t part, int64_t whole);
/* A short form of @unit for the name of a column: "ns". */
const char *amount_unit_suffix(const char *unit);
