#include "worker/sites/catalog.h"

#include "worker/symbols/symbols.h"

struct tour {
	void (*visit)(const struct catalog_entry *entry, void *context);
	void *context;
	bool is_dynamic;
};

static void visit_symbol(const GElf_Sym *symbol, const char *name, void *context)
{
	const struct tour *tour = context;
	int type = GELF_ST_TYPE(symbol->st_info);
	bool is_function = symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
			   (type == STT_FUNC || type == STT_GNU_IFUNC ||
			    (type == STT_NOTYPE && symbol->st_size));

	if (type != STT_FILE)
		tour->visit(&(struct catalog_entry){ symbol, name, tour->is_dynamic, is_function },
			    tour->context);
}

static void visit_table(struct tour *tour, const struct elf_file *file, uint32_t type)
{
	struct symbol_table table = symbols_find_table(file, type);

	tour->is_dynamic = type == SHT_DYNSYM;
	symbols_visit(&table, visit_symbol, tour);
}

void catalog_visit(const struct catalog *catalog,
		   void (*visit)(const struct catalog_entry *entry, void *context), void *context)
{
	struct tour tour = { .visit = visit, .context = context };
	struct go_function function;

	for (uint32_t i = 0; i < catalog->go->function_count; i++)
		if (go_table_function(catalog->go, i, &function) && function.name[0] &&
		    function.sp_deltas)
			visit_symbol(&(GElf_Sym){ .st_info = GELF_ST_INFO(STB_LOCAL, STT_FUNC),
						  .st_shndx = 1,
						  .st_value = function.entry },
				     function.name, &tour);
	visit_table(&tour, catalog->file, SHT_SYMTAB);
	visit_table(&tour, catalog->file, SHT_DYNSYM);
	visit_table(&tour, catalog->debug, SHT_SYMTAB);
}

bool catalog_is_stripped(const struct catalog *catalog)
{
	return !catalog->go->function_count &&
	       !symbols_find_table(catalog->file, SHT_SYMTAB).count &&
	       !symbols_find_table(catalog->debug, SHT_SYMTAB).count;
}
