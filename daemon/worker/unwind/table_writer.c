#include "worker/unwind/table_writer.h"

#include <sys/param.h>

#include "base/alloc.h"

static const uint64_t MAX_OFFSET = (uint64_t)UNWIND_MAX_PARTS << UNWIND_PART_SHIFT;

static uint32_t intern_rule(struct part_writer *part, const struct unwind_rule *rule)
{
	const uint32_t *known = map_get(&part->indexes, rule);
	uint32_t index = part->indexes.count;

	if (known)
		return *known;
	if (index == UNWIND_MAX_RULES)
		return 0;
	return *(uint32_t *)map_put(&part->indexes, rule, NULL) = index;
}

static void add_row(struct part_writer *part, uint32_t offset, uint32_t index)
{
	uint32_t page = offset >> UNWIND_PAGE_SHIFT;

	if (index == part->last_index)
		return;
	if (!part->pages.count)
		part->first_page = page;
	while (part->first_page + part->pages.count <= page)
		array_push(&part->pages, part->rows.count);
	array_push(&part->rows, index << UNWIND_PAGE_SHIFT | (offset & UNWIND_PAGE_MASK));
	part->last_index = index;
}

static void add_span(struct part_writer *part, uint32_t start, uint32_t end,
		     const struct unwind_rule *rule)
{
	if (start > part->end)
		add_row(part, part->end, 0);
	add_row(part, start, intern_rule(part, rule));
	part->end = end;
}

static void begin_part(struct part_writer *part)
{
	*part = (struct part_writer){ .indexes = MAP_OF(struct unwind_rule, uint32_t) };
	array_push(&part->rows, intern_rule(part, &(struct unwind_rule){}));
}

static void clear_part(struct part_writer *part)
{
	array_free(&part->pages);
	array_free(&part->rows);
	map_clear(&part->indexes);
}

static void copy_part(const struct part_writer *part, const struct unwind_header *header,
		      uint64_t *words)
{
	struct unwind_rule *rules = (struct unwind_rule *)(words + header->rules_at);

	memcpy(words, header, sizeof(*header));
	memcpy(words + UNWIND_HEADER_WORDS, part->pages.items,
	       part->pages.count * sizeof(uint32_t));
	memcpy(words + header->rows_at, part->rows.items, part->rows.count * sizeof(uint32_t));
	map_foreach(uint32_t, index, &part->indexes)
		memcpy(&rules[*index], map_key(&part->indexes, index), sizeof(*rules));
}

static uint32_t last_part(const struct table_writer *writer)
{
	return writer->first_part + writer->entries.count - 1;
}

/* The last quarter is kept for the parts that are wanted. */
static bool has_room(const struct table_writer *writer, size_t word_count)
{
	const struct table_choice *choice = &writer->choice;
	size_t size = (writer->words.count + word_count) * sizeof(uint64_t);

	for (size_t i = 0; i < choice->wanted_count; i++)
		if (choice->wanted[i] == last_part(writer))
			return size <= choice->limit_bytes;
	return size <= choice->limit_bytes / 4 * 3;
}

static struct unwind_entry write_part(struct table_writer *writer)
{
	struct part_writer *part = &writer->part;

	add_row(part, part->end, 0);
	if (!part->pages.count)
		return (struct unwind_entry){ .at = UNWIND_PART_NONE };

	struct unwind_header header = { .first_page = part->first_page,
					.page_count = part->pages.count };

	array_push(&part->pages, part->rows.count);
	header.rows_at = UNWIND_HEADER_WORDS + howmany(part->pages.count, 2);
	header.rules_at = header.rows_at + howmany(part->rows.count, 2);

	struct unwind_entry entry = { writer->words.count,
				      header.rules_at + part->indexes.count * UNWIND_RULE_WORDS };

	if (!has_room(writer, entry.word_count))
		return (struct unwind_entry){ .at = UNWIND_PART_ABSENT };
	copy_part(part, &header, array_extend(&writer->words, entry.word_count));
	return entry;
}

static void end_part(struct table_writer *writer)
{
	if (writer->entries.count)
		writer->entries.items[writer->entries.count - 1] = write_part(writer);
	clear_part(&writer->part);
}

static void turn_to_part(struct table_writer *writer, uint32_t number)
{
	if (!writer->entries.count)
		writer->first_part = number;
	else if (number == last_part(writer))
		return;
	end_part(writer);
	array_extend(&writer->entries, number - last_part(writer));
	begin_part(&writer->part);
}

void table_writer_init(struct table_writer *writer, const struct table_choice *choice)
{
	*writer = (struct table_writer){ .choice.limit_bytes = SIZE_MAX };
	if (choice)
		writer->choice = *choice;
}

void table_writer_add(struct table_writer *writer, uint64_t start, uint64_t end,
		      const struct unwind_rule *rule)
{
	if (end > MAX_OFFSET)
		return;
	for (start = MAX(start, writer->end); start < end; start = writer->end) {
		uint64_t base = start & ~(uint64_t)UNWIND_PART_MASK;

		writer->end = MIN(end, base + UNWIND_PART_BYTES);
		turn_to_part(writer, start >> UNWIND_PART_SHIFT);
		add_span(&writer->part, start - base, writer->end - base, rule);
	}
}

struct unwind_table table_writer_finish(struct table_writer *writer)
{
	end_part(writer);

	struct unwind_directory header = { writer->first_part, writer->entries.count };
	size_t directory_words = UNWIND_DIRECTORY_HEADER_WORDS + header.part_count;
	size_t part_words = writer->words.count;
	uint64_t *words =
		xrealloc(writer->words.items, directory_words + part_words, sizeof(*words));
	struct unwind_entry *entries = (void *)(words + UNWIND_DIRECTORY_HEADER_WORDS);

	memmove(words + directory_words, words, part_words * sizeof(*words));
	memcpy(words, &header, sizeof(header));
	array_foreach(entry, &writer->entries) {
		if (entry->word_count)
			entry->at += directory_words;
		*entries++ = *entry;
	}
	array_free(&writer->entries);
	return (struct unwind_table){ words, directory_words + part_words };
}
