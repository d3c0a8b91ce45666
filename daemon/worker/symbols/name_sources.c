#include "worker/symbols/name_sources.h"

#include <sys/param.h>

#include "worker/symbols/go_symbols.h"
#include "worker/symbols/plt.h"
#include "worker/symbols/symbols.h"
#include "worker/unwind/table_builder.h"

struct inquiry {
	const struct elf_file *file, *debug;
	/* The tables that have more to say once the functions' starts are known. */
	ARRAY(struct symbol_table) unsized;
};

static void from_table(struct inquiry *inquiry, const struct elf_file *file, uint32_t type,
		       struct naming *naming)
{
	struct symbol_table table = symbols_find_table(file, type);

	if (symbols_name(&table, naming))
		array_push(&inquiry->unsized, table);
}

static void from_go(struct inquiry *inquiry, struct naming *naming)
{
	go_symbols_name(inquiry->file->elf, naming);
}

static void from_symtab(struct inquiry *inquiry, struct naming *naming)
{
	from_table(inquiry, inquiry->file, SHT_SYMTAB, naming);
}

static void from_dynsym(struct inquiry *inquiry, struct naming *naming)
{
	from_table(inquiry, inquiry->file, SHT_DYNSYM, naming);
}

static void from_debug_file(struct inquiry *inquiry, struct naming *naming)
{
	from_table(inquiry, inquiry->debug, SHT_SYMTAB, naming);
}

static void from_plt(struct inquiry *inquiry, struct naming *naming)
{
	plt_name(inquiry->file, naming);
}

static void from_unwind_data(struct inquiry *inquiry, struct naming *naming)
{
	auto_free uint64_t *starts = xcalloc(naming->count, sizeof(*starts));

	table_function_starts(inquiry->file->elf, naming->addresses, naming->count, starts);
	for (size_t i = 0; i < naming->count; i++) {
		struct naming_place *place = naming_place(naming, i);

		place->function_start = starts[i];
		place->address = MAX(place->address, starts[i]);
	}
	array_foreach(table, &inquiry->unsized)
		if (naming_select(naming, NAMING_WITHOUT_NAME))
			symbols_name(table, naming);
}

/* A source sees only the addresses that those before it left without a name, and calls naming_set()
 * for the ones it knows. */
static void (*const sources[])(struct inquiry *inquiry, struct naming *naming) = {
	from_go, from_symtab, from_dynsym, from_debug_file, from_plt, from_unwind_data,
};

void name_sources_ask(const struct elf_file *file, const struct elf_file *debug,
		      const uint64_t *offsets, size_t count, struct naming *naming)
{
	struct inquiry inquiry = { .file = file, .debug = debug };

	for (size_t i = 0; i < count; i++) {
		struct naming_place *place = array_extend(&naming->places, 1);

		place->address = offsets[i];
		place->is_loaded = elf_file_address(file, offsets[i], &place->address);
		place->function_start = place->address;
	}
	for (size_t i = 0; i < COUNT_OF(sources) && naming_select(naming, NAMING_WITHOUT_NAME); i++)
		sources[i](&inquiry, naming);
	array_free(&inquiry.unsized);
}
