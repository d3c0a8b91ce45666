#include "collector/runtimes/jit/code_index.h"

enum {
	/* With its node in the tree, and what malloc() adds to both. */
	ENTRY_BYTES = sizeof(struct indexed_code) + 56
};

/* A key is the struct indexed_code, which begins with its start. */
static int compare_keys(const void *a, const void *b, void *unused)
{
	(void)unused;
	return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Returns the highest code that has a byte from @first to @last. */
static struct indexed_code *find_overlap(const struct code_index *index, uint64_t first,
					 uint64_t last)
{
	if (!index->by_start)
		return NULL;

	GTreeNode *above = g_tree_upper_bound(index->by_start, &last);
	GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(index->by_start);
	struct indexed_code *code = node ? g_tree_node_key(node) : NULL;

	return code && code->entry.start + code->entry.size_bytes > first ? code : NULL;
}

const struct indexed_code *code_index_find(const struct code_index *index, uint64_t address)
{
	const struct indexed_code *code = find_overlap(index, address, address);

	return code && code->entry.name_hash ? code : NULL;
}

static void insert(struct code_index *index, const struct indexed_code *code)
{
	struct indexed_code *copy = xmemdup(code, sizeof(*code));

	g_tree_insert(index->by_start, copy, copy);
}

/* Notes that code which was from @start to @end has been gone since @position. */
static void insert_vacancy(struct code_index *index, uint64_t start, uint64_t end,
			   uint64_t position)
{
	if (start < end)
		insert(index, &(struct indexed_code){
				      .entry = { .start = start, .size_bytes = end - start },
				      .replaced_position = position,
				      .position = position });
}

void code_index_add(struct code_index *index, const struct code_entry *entry, uint64_t position)
{
	struct indexed_code code = { .entry = *entry, .position = position }, *found;
	uint64_t end = entry->start + entry->size_bytes;

	if (!index->by_start)
		index->by_start = g_tree_new_full(compare_keys, NULL, free, NULL);
	if (!entry->name_hash && (found = g_tree_lookup(index->by_start, &entry->offset))) {
		code.entry.offset = found->entry.offset;
		code.entry.name_hash = found->entry.name_hash;
		found->entry.name_hash = 0;
		found->replaced_position = position;
	}
	while ((found = find_overlap(index, entry->start, end - 1))) {
		const struct indexed_code old = *found;
		bool is_same = old.entry.name_hash == code.entry.name_hash;
		uint64_t ended = old.entry.name_hash ? position : old.replaced_position;

		code.replaced_position =
			MAX(code.replaced_position, is_same ? old.replaced_position : ended);
		g_tree_remove(index->by_start, found);
		insert_vacancy(index, old.entry.start, entry->start, ended);
		insert_vacancy(index, end, old.entry.start + old.entry.size_bytes, ended);
	}
	insert(index, &code);
}

static GTreeNode *first_node(const struct code_index *index)
{
	return index->by_start ? g_tree_node_first(index->by_start) : NULL;
}

void code_index_forget(struct code_index *index, uint64_t position)
{
	ARRAY(struct indexed_code *) old = { 0 };

	for (GTreeNode *node = first_node(index); node; node = g_tree_node_next(node)) {
		struct indexed_code *code = g_tree_node_key(node);

		if (code->position < position)
			array_push(&old, code);
	}
	array_foreach(code, &old)
		g_tree_remove(index->by_start, *code);
	array_free(&old);
}

static int compare_positions(const void *a, const void *b)
{
	return compare_keys(a, b, NULL);
}

void code_index_limit(struct code_index *index, size_t limit_bytes)
{
	ARRAY(uint64_t) positions = { 0 };
	size_t kept = limit_bytes / ENTRY_BYTES * 3 / 4;

	if (code_index_size_bytes(index) <= limit_bytes)
		return;
	for (GTreeNode *node = first_node(index); node; node = g_tree_node_next(node))
		array_push(&positions, ((struct indexed_code *)g_tree_node_key(node))->position);
	array_sort(&positions, compare_positions);
	code_index_forget(index, kept && positions.items ? positions.items[positions.count - kept]
							 : UINT64_MAX);
	array_free(&positions);
}

size_t code_index_size_bytes(const struct code_index *index)
{
	return index->by_start ? (size_t)g_tree_nnodes(index->by_start) * ENTRY_BYTES : 0;
}

void code_index_clear(struct code_index *index)
{
	if (index->by_start)
		g_tree_destroy(take_ptr(index->by_start));
}
