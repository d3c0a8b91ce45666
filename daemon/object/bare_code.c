#include "object/bare_code.h"

#include "object/idioms.h"

static int compare_spans(const void *left, const void *right)
{
	const struct rule_span *a = left, *b = right;

	return compare_numbers(a->start, b->start);
}

rule_spans bare_code_describe(struct function_index *index)
{
	rule_spans spans = {};

	idioms_match_entry(index->image, &spans);
	for (size_t i = 1; i < index->functions.count; i++) {
		const struct indexed_function *function = &index->functions.items[i];
		const struct indexed_function *before = function - 1;

		/* The child's side of clone() is a root that follows the parent's side. */
		if (!function_index_is_root(index, function))
			continue;
		if (index->image->is_arm64)
			idioms_scan_arm64(
				index->image,
				(struct code_range){ function->start - 64, function->start },
				&spans);
		else
			idioms_match(index->image, before->start + before->size, &spans);
	}
	array_sort(&spans, compare_spans);
	return spans;
}
