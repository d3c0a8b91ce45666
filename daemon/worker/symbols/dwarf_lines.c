#include "worker/symbols/dwarf_lines.h"

#include <dwarf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/param.h>

#include "worker/symbols/dwarf_scopes.h"
#include "worker/symbols/line_table.h"

#define NO_FILE UINT64_MAX

struct unit_range {
	uint64_t start, end;
	uint64_t reach; /* the highest end of this range and those before it */
	Dwarf_Off unit;
};

struct dwarf_lines {
	struct elf_file *file, *supplement;
	Dwarf *dwarf, *supplement_dwarf;
	ARRAY(struct unit_range) ranges;
	struct map functions; /* by unit */
	struct line_sections sections;
	bool is_paged;
	/* libdw keeps what it has decoded of each unit, until the heap has grown by this much. */
	size_t most_growth_bytes;
	size_t base_bytes; /* the heap that it counts from; 0 after a restart */
};

/* One place, by its index among the selected. */
struct question {
	Dwarf_Off unit;
	size_t index;
};

/* The functions at one place, innermost first, and the strings made for them. */
struct inline_chain {
	ARRAY(struct object_line) lines;
	ARRAY(char *) strings;
};

/* What the questions about one unit have in common. */
struct unit_answers {
	Dwarf_Die unit;
	struct dwarf_scopes scopes;
	struct line_table table;
	struct line_row *rows;
};

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void forget_functions(struct dwarf_lines *lines)
{
	map_foreach(struct unit_functions, functions, &lines->functions)
		array_free(&functions->ranges);
	map_clear(&lines->functions);
}

/* Starting over is the only way to make libdw forget. The sections stay loaded. */
static void restart(struct dwarf_lines *lines)
{
	dwarf_end(lines->dwarf);
	dwarf_end(lines->supplement_dwarf);
	lines->dwarf = dwarf_begin_elf(lines->file->elf, DWARF_C_READ, NULL);
	lines->supplement_dwarf =
		lines->supplement ? dwarf_begin_elf(lines->supplement->elf, DWARF_C_READ, NULL)
				  : NULL;
	if (lines->dwarf && lines->supplement_dwarf)
		dwarf_setalt(lines->dwarf, lines->supplement_dwarf);
	forget_functions(lines);
	lines->base_bytes = 0;
}

static void restart_if_grown(struct dwarf_lines *lines)
{
	if (!lines->base_bytes)
		lines->base_bytes = heap_bytes();
	else if (heap_bytes() > lines->base_bytes + lines->most_growth_bytes)
		restart(lines);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	/* Of the units that share one copy of a function, the first supplied it. */
	return compare_numbers(a->start, b->start) ?: compare_numbers(b->unit, a->unit);
}

/* Asks the units themselves, since clang writes no .debug_aranges. */
static void index_units(struct dwarf_lines *lines)
{
	uint64_t reach = 0;
	uint8_t type;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(lines->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
		struct scope_range range = { 0 };

		/* A skeleton has lines but not the inlined functions that they may belong to. */
		while (die.addr && type != DW_UT_skeleton && dwarf_scopes_next_range(&die, &range))
			array_push(&lines->ranges, (struct unit_range){ range.start, range.end, 0,
									dwarf_dieoffset(&die) });
	}
	array_sort(&lines->ranges, compare_ranges);
	array_foreach(range, &lines->ranges)
		range->reach = reach = MAX(reach, range->end);
}

int dwarf_lines_new(struct elf_file *file, struct elf_file *supplement, size_t memory_bytes,
		    struct dwarf_lines **out)
{
	scoped(dwarf_lines) *lines = xcalloc(1, sizeof(*lines));
	uint64_t size =
		dwarf_sections_size(file) + (supplement ? dwarf_sections_size(supplement) : 0);

	lines->functions = MAP_OF(Dwarf_Off, struct unit_functions);
	lines->file = file;
	lines->supplement = supplement;
	lines->is_paged = size > memory_bytes / 2;
	lines->most_growth_bytes = memory_bytes / 4;
	lines->sections = dwarf_sections_load(file, lines->is_paged);
	if (supplement)
		dwarf_sections_load(supplement, lines->is_paged);
	restart(lines);
	if (!lines->dwarf)
		return -ENOEXEC;
	lines->base_bytes = heap_bytes();
	index_units(lines);
	restart_if_grown(lines);
	*out = take_ptr(lines);
	return 0;
}

bool dwarf_lines_are_paged(const struct dwarf_lines *lines)
{
	return lines->is_paged;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	dwarf_end(lines->dwarf);
	dwarf_end(lines->supplement_dwarf);
	array_free(&lines->ranges);
	forget_functions(lines);
	free(lines);
}

/* Returns the offset of the unit that covers @address, or 0. */
static Dwarf_Off find_unit(const struct dwarf_lines *lines, uint64_t address)
{
	const struct unit_range *ranges = lines->ranges.items;
	size_t low = 0, high = lines->ranges.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && ranges[low].reach > address)
		if (ranges[low].end > address)
			return ranges[low].unit;
	return 0;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));

	return text && text[0] ? text : NULL;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0
		       ? number
		       : otherwise;
}

static bool is_mangled(const char *name)
{
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static const char *function_name(Dwarf_Die *die)
{
	const char *linked =
		string_of(die, DW_AT_linkage_name) ?: string_of(die, DW_AT_MIPS_linkage_name);

	/* In C the linker's name is at best an internal alias, such as __GI_read. */
	if (is_mangled(linked))
		return linked;
	return string_of(die, DW_AT_name) ?: linked;
}

static const char *keep(struct inline_chain *chain, char *text)
{
	array_push(&chain->strings, text);
	return text;
}

static const char *full_path(struct inline_chain *chain, struct unit_answers *answers,
			     uint64_t file)
{
	const char *directory = string_of(&answers->unit, DW_AT_comp_dir);
	const char *path = keep(chain, line_table_path(&answers->table, file));

	/* Some paths are joined to the directory already, which may itself be relative. */
	if (!path || !directory || path[0] == '/' ||
	    strncmp(path, directory, strlen(directory)) == 0)
		return path;
	return keep(chain, xasprintf("%s/%s", directory, path));
}

/* Each function stands at the line where it calls the next, and the innermost at its own. */
static void describe(struct unit_answers *answers, size_t question, struct naming *naming,
		     size_t index)
{
	const struct naming_place *place = naming_place(naming, index);
	const struct dwarf_scopes *scopes = &answers->scopes;
	const struct line_row *row = &answers->rows[question];
	size_t scope = scopes->innermost[question];
	uint64_t file = row->is_known ? row->file : NO_FILE;
	uint32_t line = row->line;
	struct inline_chain chain = { 0 };

	do {
		Dwarf_Die *die = scope ? &scopes->all.items[scope].die : NULL;
		struct object_line frame = { .file = full_path(&chain, answers, file),
					     .line = line };

		scope = scopes->all.items[scope].caller;
		if (die) {
			frame.system_name = function_name(die);
			frame.start_line = number_of(die, DW_AT_decl_line, 0);
			file = number_of(die, DW_AT_call_file, NO_FILE);
			line = number_of(die, DW_AT_call_line, 0);
		}
		/* A symbol has the public name of a C function, and the scope of a local C++ one.
		 * But where identical functions share their code, only DWARF tells whose lines
		 * these are. */
		if (!scope && place->line_count && !is_mangled(frame.system_name)) {
			const struct naming_line *symbol =
				&naming->lines.items[place->first_line + place->line_count - 1];

			frame.name = keep(&chain, xstrdup(naming->strings.data + symbol->name));
			frame.system_name =
				keep(&chain, xstrdup(naming->strings.data + symbol->system_name));
		}
		if (frame.system_name)
			array_push(&chain.lines, frame);
		else if (!scope) /* An inlined function must not pass for the real one. */
			chain.lines.count = 0;
	} while (scope);

	if (chain.lines.count)
		naming_set(naming, index, chain.lines.items, chain.lines.count);
	array_foreach(text, &chain.strings)
		free(*text);
	array_free(&chain.strings);
	array_free(&chain.lines);
}

static void answer_unit(struct dwarf_lines *lines, const struct question *questions, size_t count,
			struct naming *naming)
{
	auto_free uint64_t *addresses = xcalloc(count, sizeof(*addresses));
	auto_free struct line_row *rows = xcalloc(count, sizeof(*rows));
	struct unit_answers answers = { .rows = rows };
	Dwarf_Die *unit = &answers.unit;

	if (!dwarf_offdie(lines->dwarf, questions->unit, unit))
		return;
	for (size_t i = 0; i < count; i++)
		addresses[i] = naming->addresses[questions[i].index];
	dwarf_scopes_find(&answers.scopes, unit, map_put(&lines->functions, &questions->unit, NULL),
			  addresses, count);
	line_table_init(&answers.table, &lines->sections,
			number_of(unit, DW_AT_stmt_list, UINT64_MAX),
			string_of(unit, DW_AT_comp_dir));
	line_table_find(&answers.table, addresses, count, rows);
	for (size_t i = 0; i < count; i++)
		describe(&answers, i, naming, questions[i].index);
	line_table_clear(&answers.table);
	dwarf_scopes_clear(&answers.scopes);
	restart_if_grown(lines);
}

static int compare_questions(const void *left, const void *right)
{
	const struct question *a = left, *b = right;

	return compare_numbers(a->unit, b->unit) ?: compare_numbers(a->index, b->index);
}

void dwarf_lines_name(struct dwarf_lines *lines, struct naming *naming)
{
	ARRAY(struct question) questions = { 0 };
	size_t count = naming_select(naming, NAMING_WITHOUT_LINE);

	for (size_t i = 0; i < count; i++) {
		Dwarf_Off unit = find_unit(lines, naming->addresses[i]);

		if (unit)
			array_push(&questions, (struct question){ unit, i });
	}
	array_sort(&questions, compare_questions);
	for (size_t first = 0, end = 0; first < questions.count; first = end) {
		while (end < questions.count &&
		       questions.items[end].unit == questions.items[first].unit)
			end++;
		answer_unit(lines, &questions.items[first], end - first, naming);
	}
	array_free(&questions);
}
