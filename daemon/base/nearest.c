#include "base/nearest.h"

#include <glib.h>
#include <limits.h>
#include <stdbool.h>

#include "base/alloc.h"

enum {
	MAX_WANTED_BYTES = 128,
	MAX_NAME_BYTES = 256,
	EDIT_SCORE = 2,
	/* Leaving out both ends of a name, such as a namespace, is between one slip and two. */
	PART_SCORE = 3,
};

static bool is_same(char wanted, char found)
{
	return wanted == '?' || g_ascii_tolower(wanted) == g_ascii_tolower(found);
}

/* Counts the bytes to add, drop, change or swap until @wanted matches @name, or with @is_part some
 * stretch of it. Past @most, any larger number will do. */
static unsigned count_edits(const char *wanted, const char *name, bool is_part, unsigned most)
{
	size_t height = strnlen(wanted, MAX_WANTED_BYTES), width = strnlen(name, MAX_NAME_BYTES);
	unsigned rows[3][MAX_NAME_BYTES + 1], least = 0;

	for (size_t j = 0; j <= width; j++)
		rows[0][j] = is_part ? 0 : j;
	for (size_t i = 1; i <= height && least <= most; i++) {
		const unsigned *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		unsigned *row = rows[i % 3], gap = wanted[i - 1] != '*';

		least = row[0] = above[0] + gap;
		for (size_t j = 1; j <= width; j++) {
			row[j] = MIN(MIN(above[j], row[j - 1]) + gap,
				     above[j - 1] + !is_same(wanted[i - 1], name[j - 1]));
			if (i > 1 && j > 1 && is_same(wanted[i - 1], name[j - 2]) &&
			    is_same(wanted[i - 2], name[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
			least = MIN(least, row[j]);
		}
	}
	return is_part || least > most ? least : rows[height % 3][width];
}

static int compare(const void *a, const void *b)
{
	const struct near_name *x = a, *y = b;

	return compare_numbers(x->score, y->score)
		       ?: compare_numbers(strlen(x->name), strlen(y->name))
		       ?: strcmp(x->name, y->name);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	bool is_full = nearest->best.count == NEAREST_COUNT;
	unsigned worst = is_full ? nearest->best.items[NEAREST_COUNT - 1].score : UINT_MAX;
	unsigned part = EDIT_SCORE * count_edits(nearest->wanted, name, true, worst / EDIT_SCORE);

	if (part > worst)
		return;
	array_foreach(kept, &nearest->best)
		if (strcmp(kept->name, name) == 0)
			return;

	unsigned whole = EDIT_SCORE * count_edits(nearest->wanted, name, false, worst / EDIT_SCORE);

	array_push(&nearest->best,
		   (struct near_name){ xstrdup(name), MIN(whole, part + PART_SCORE) });
	array_sort(&nearest->best, compare);
	if (is_full)
		free(nearest->best.items[--nearest->best.count].name);
}

void nearest_clear(struct nearest *nearest)
{
	array_foreach(kept, &nearest->best)
		free(kept->name);
	array_free(&nearest->best);
}
