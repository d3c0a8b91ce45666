#include "object/table_writer.h"

#include <sys/param.h>

#include "base/alloc.h"

/* Bounds the index of pages, whatever offsets a file claims, and keeps row numbers in 32 bits. */
static const uint64_t MAX_OFFSET = UINT32_MAX - UNWIND_PAGE_MASK;

static uint32_t intern_rule(struct table_writer *writer, const struct unwind_rule *rule)
{
	const uint32_t *known = map_get(&writer->indexes, rule);
	uint32_t index = writer->indexes.count;

	if (known)
		return *known;
	if (index == UNWIND_MAX_RULES)
		return 0;
	return *(uint32_t *)map_put(&writer->indexes, rule, NULL) = index;
}

void table_writer_init(struct table_writer *writer)
{
	*writer = (struct table_writer){ .indexes = MAP_OF(struct unwind_rule, uint32_t) };
	array_push(&writer->rows, intern_rule(writer, &(struct unwind_rule){}));
}

static void add_row(struct table_writer *writer, uint64_t offset, uint32_t index)
{
	uint64_t page = offset >> UNWIND_PAGE_SHIFT;

	if (index == writer->last_index)
		return;
	if (!writer->pages.count)
		writer->first_page = page;
	while (writer->first_page + writer->pages.count <= page)
		array_push(&writer->pages, writer->rows.count);
	array_push(&writer->rows, index << UNWIND_PAGE_SHIFT | (offset & UNWIND_PAGE_MASK));
	writer->last_index = index;
}

void table_writer_add(struct table_writer *writer, uint64_t start, uint64_t end,
		      const struct unwind_rule *rule)
{
	start = MAX(start, writer->end);
	if (start >= end || end > MAX_OFFSET)
		return;
	if (start > writer->end)
		add_row(writer, writer->end, 0);
	add_row(writer, start, intern_rule(writer, rule));
	writer->end = end;
}

struct unwind_table table_writer_finish(struct table_writer *writer)
{
	add_row(writer, writer->end, 0);

	struct unwind_header header = { .first_page = writer->first_page,
					.page_count = writer->pages.count };

	array_push(&writer->pages, writer->rows.count);
	header.rows_at = UNWIND_HEADER_WORDS + howmany(writer->pages.count, 2);
	header.rules_at = header.rows_at + howmany(writer->rows.count, 2);

	size_t word_count = header.rules_at + writer->indexes.count * UNWIND_RULE_WORDS;
	uint64_t *words = xcalloc(word_count, sizeof(*words));
	struct unwind_rule *rules = (struct unwind_rule *)(words + header.rules_at);

	memcpy(words, &header, sizeof(header));
	memcpy(words + UNWIND_HEADER_WORDS, writer->pages.items,
	       writer->pages.count * sizeof(uint32_t));
	memcpy(words + header.rows_at, writer->rows.items, writer->rows.count * sizeof(uint32_t));
	map_foreach(uint32_t, index, &writer->indexes)
		memcpy(&rules[*index], map_key(&writer->indexes, index), sizeof(*rules));
	array_free(&writer->pages);
	array_free(&writer->rows);
	map_clear(&writer->indexes);
	return (struct unwind_table){ words, word_count };
}
