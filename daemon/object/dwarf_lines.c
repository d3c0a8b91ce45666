#include "object/dwarf_lines.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/param.h>

#include "object/dwarf_scopes.h"
#include "object/dwarf_sections.h"

enum {
	/* libdw keeps every line table that it has decoded, at about 60 bytes a row. */
	MAX_KEPT_ROWS = 1 << 17,
	MAX_DISCARDED_BYTES = 1 << 20,
};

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
	struct map decoded;   /* the units whose rows libdw holds */
	size_t kept_rows;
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
	map_clear(&lines->decoded);
	lines->kept_rows = 0;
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

int dwarf_lines_new(struct elf_file *file, struct elf_file *supplement, struct dwarf_lines **out)
{
	scoped(dwarf_lines) *lines = xcalloc(1, sizeof(*lines));

	lines->decoded = MAP_OF(Dwarf_Off, bool);
	lines->functions = MAP_OF(Dwarf_Off, struct unit_functions);
	lines->file = file;
	lines->supplement = supplement;
	dwarf_sections_load(file);
	if (supplement)
		dwarf_sections_load(supplement);
	restart(lines);
	if (!lines->dwarf)
		return -ENOEXEC;
	index_units(lines);
	restart(lines);
	*out = take_ptr(lines);
	return 0;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	dwarf_end(lines->dwarf);
	dwarf_end(lines->supplement_dwarf);
	array_free(&lines->ranges);
	map_foreach(struct unit_functions, functions, &lines->functions)
		array_free(&functions->ranges);
	map_clear(&lines->functions);
	map_clear(&lines->decoded);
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

static const char *full_path(struct inline_chain *chain, Dwarf_Die *unit, const char *path)
{
	const char *directory = string_of(unit, DW_AT_comp_dir);

	/* libdw has joined some paths to the directory already, which may itself be relative. */
	if (!path || !directory || path[0] == '/' ||
	    strncmp(path, directory, strlen(directory)) == 0)
		return path;
	return keep(chain, xasprintf("%s/%s", directory, path));
}

/* A linker moves the code that it discards to address 0, and libdw mixes its rows with those of the
 * code that stays. Returns how far they reach: to the last end of a sequence that ends no range. */
static uint64_t discarded_reach(Dwarf_Die *unit, Dwarf_Lines *table, size_t rows)
{
	struct map live_ends = MAP_OF(Dwarf_Addr, bool);
	struct scope_range range = { 0 };
	Dwarf_Addr address, reach = 0;
	bool is_end;

	if (!rows || dwarf_lineaddr(dwarf_onesrcline(table, 0), &address) != 0 || address > 1)
		return 0;
	while (dwarf_scopes_next_range(unit, &range))
		map_put(&live_ends, &range.end, NULL);
	for (size_t i = 0; i < rows; i++) {
		Dwarf_Line *row = dwarf_onesrcline(table, i);

		if (dwarf_lineendsequence(row, &is_end) == 0 && is_end &&
		    dwarf_lineaddr(row, &address) == 0 && address < MAX_DISCARDED_BYTES &&
		    !map_get(&live_ends, &address))
			reach = address;
	}
	map_clear(&live_ends);
	return reach;
}

/* Each function stands at the line where it calls the next, and the innermost at its own. */
static void describe(Dwarf_Die *unit, const struct dwarf_scopes *scopes, size_t scope,
		     uint64_t discarded, struct naming *naming, size_t index)
{
	const struct naming_place *place = naming_place(naming, index);
	Dwarf_Line *row =
		place->address < discarded ? NULL : dwarf_getsrc_die(unit, place->address);
	const char *file = dwarf_linesrc(row, NULL, NULL);
	struct inline_chain chain = { 0 };
	Dwarf_Files *files = NULL;
	int line = 0;

	dwarf_lineno(row, &line);
	dwarf_getsrcfiles(unit, &files, NULL);
	do {
		Dwarf_Die *die = scope ? &scopes->all.items[scope].die : NULL;
		struct object_line frame = { .file = full_path(&chain, unit, file), .line = line };

		scope = scopes->all.items[scope].caller;
		if (die) {
			frame.system_name = function_name(die);
			frame.start_line = number_of(die, DW_AT_decl_line, 0);
			file = dwarf_filesrc(files, number_of(die, DW_AT_call_file, -1), NULL,
					     NULL);
			line = (int)number_of(die, DW_AT_call_line, 0);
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
	struct dwarf_scopes scopes;
	Dwarf_Lines *table = NULL;
	size_t rows = 0;
	Dwarf_Die unit;
	bool is_new;

	if (lines->kept_rows > MAX_KEPT_ROWS && !map_get(&lines->decoded, &questions->unit))
		restart(lines);
	if (!dwarf_offdie(lines->dwarf, questions->unit, &unit))
		return;
	for (size_t i = 0; i < count; i++)
		addresses[i] = naming->addresses[questions[i].index];
	dwarf_scopes_find(&scopes, &unit, map_put(&lines->functions, &questions->unit, NULL),
			  addresses, count);
	dwarf_getsrclines(&unit, &table, &rows);

	uint64_t discarded = discarded_reach(&unit, table, rows);

	for (size_t i = 0; i < count; i++)
		describe(&unit, &scopes, scopes.innermost[i], discarded, naming,
			 questions[i].index);
	dwarf_scopes_clear(&scopes);

	map_put(&lines->decoded, &questions->unit, &is_new);
	lines->kept_rows += is_new ? rows : 0;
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
