#include "collector/runtimes/python/python_lines.h"

enum {
	CODE_UNIT_BYTES = 2,
	NO_LINE_CHANGE_3_10 = -128,

	/* The kinds of entry since 3.11. Those before the first keep the line. */
	ONE_LINE_FIRST = 10,
	NO_COLUMNS = 13,
	LONG_FORM = 14,
	NO_LOCATION = 15,
	STARTS_ENTRY = 0x80,
	MORE_DIGITS = 0x40,
};

/* Pairs of how far the next line's code begins, and how far that line is. */
static int64_t line_in_3_9(struct cursor table, int64_t line, int64_t instruction)
{
	for (int64_t start = 0; table.left >= 2;) {
		start += (int64_t)cursor_unsigned(&table, 1);
		if (start > instruction)
			break;
		line += cursor_signed(&table, 1);
	}
	return line;
}

/* Pairs of the size of a range of code, and how far its line is. */
static int64_t line_in_3_10(struct cursor table, int64_t line, int64_t instruction)
{
	for (int64_t end = 0; table.left >= 2;) {
		end += (int64_t)cursor_unsigned(&table, 1);

		int64_t change = cursor_signed(&table, 1);

		line += change == NO_LINE_CHANGE_3_10 ? 0 : change;
		if (end > instruction)
			return change == NO_LINE_CHANGE_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, lowest first, and the sign in the lowest bit of all. */
static int64_t take_signed(struct cursor *table)
{
	uint64_t value = 0, byte = MORE_DIGITS;

	for (unsigned shift = 0; shift < 36 && byte & MORE_DIGITS; shift += 6) {
		byte = cursor_unsigned(table, 1);
		value |= (byte & (MORE_DIGITS - 1)) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Entries for up to eight code units. Only their first byte has the top bit, so the columns that
 * follow need no decoding. */
static int64_t line_since_3_11(struct cursor table, int64_t line, int64_t instruction)
{
	for (int64_t end = 0; table.left;) {
		int64_t byte = (int64_t)cursor_unsigned(&table, 1), kind = byte >> 3 & 15;

		if (!(byte & STARTS_ENTRY))
			continue;
		if (kind == NO_COLUMNS || kind == LONG_FORM)
			line += take_signed(&table);
		else if (kind >= ONE_LINE_FIRST && kind != NO_LOCATION)
			line += kind - ONE_LINE_FIRST;
		end += ((byte & 7) + 1) * CODE_UNIT_BYTES;
		if (end > instruction)
			return kind == NO_LOCATION || table.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line_of(unsigned minor_version, struct cursor table, int32_t first_line,
			int32_t instruction)
{
	int64_t line = instruction < 0       ? first_line
		       : minor_version == 9  ? line_in_3_9(table, first_line, instruction)
		       : minor_version == 10 ? line_in_3_10(table, first_line, instruction)
					     : line_since_3_11(table, first_line, instruction);

	return line > 0 && line <= INT32_MAX ? line : 0;
}
