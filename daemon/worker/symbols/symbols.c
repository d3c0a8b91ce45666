/* A table is read once, in small blocks, and each symbol is looked up among the sorted addresses.
 * Only the names that win are read. So a call needs no memory for the table, whatever its size. */
#include "worker/symbols/symbols.h"

#include <sys/param.h>

enum {
	BLOCK_SYMBOLS = 2048,
	MAX_SYMBOLS = 1 << 25,
	MAX_NAME_BYTES = 1 << 16,
	MAX_DYNAMIC_ENTRIES = 512,
};

/* The best symbol so far for one place. */
struct choice {
	GElf_Sym symbol;
	const char *name; /* NULL if there is none */
};

struct search {
	const struct symbol_table *table;
	struct naming *naming;
	struct choice *choices;
	ARRAY(char *) names;
};

static bool is_64_bit(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static size_t symbol_size(const struct elf_file *file)
{
	return is_64_bit(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static uint64_t offset_of_address(const struct elf_file *file, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

/* Nothing states the number of dynamic symbols, but the last one ends the last hash chain. */
static uint64_t count_hashed_symbols(const struct elf_file *file, uint64_t offset)
{
	struct {
		uint32_t buckets, first_symbol, filter_words, shift;
	} header;
	uint32_t last = 0, word;

	if (elf_file_read(file, offset, &header, sizeof(header)) < sizeof(header) ||
	    header.buckets > file->size / sizeof(word))
		return 0;
	offset += sizeof(header) + header.filter_words * sizeof(uint64_t);

	auto_free uint32_t *buckets = xcalloc(header.buckets, sizeof(word));

	offset += elf_file_read(file, offset, buckets, header.buckets * sizeof(word));
	for (uint32_t i = 0; i < header.buckets; i++)
		last = MAX(last, buckets[i]);
	for (; last >= header.first_symbol && last < MAX_SYMBOLS; last++)
		if (elf_file_read(file, offset + (last - header.first_symbol) * sizeof(word), &word,
				  sizeof(word)) < sizeof(word) ||
		    word & 1)
			return last + 1;
	return 0;
}

/* For a file without section headers: finds the table as the dynamic linker does. */
static struct symbol_table find_dynamic_table(const struct elf_file *file)
{
	struct symbol_table table = { .file = file };
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES] = { 0 };
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_DYNAMIC)
			elf_file_read(file, segment.p_offset, entries,
				      MIN(segment.p_filesz, sizeof(entries)));
	for (size_t i = 0; i < COUNT_OF(entries) && entries[i].d_tag != DT_NULL; i++) {
		uint64_t offset = offset_of_address(file, entries[i].d_un.d_ptr);
		uint32_t chains;

		if (entries[i].d_tag == DT_SYMTAB)
			table.offset = offset;
		else if (entries[i].d_tag == DT_STRTAB)
			table.strings_offset = offset;
		else if (entries[i].d_tag == DT_STRSZ)
			table.strings_size = entries[i].d_un.d_val;
		else if (entries[i].d_tag == DT_GNU_HASH && offset)
			table.count = count_hashed_symbols(file, offset);
		else if (entries[i].d_tag == DT_HASH && offset &&
			 elf_file_read(file, offset + 4, &chains, sizeof(chains)) == sizeof(chains))
			table.count = MIN(chains, MAX_SYMBOLS);
	}
	return table.offset && table.strings_offset ? table : (struct symbol_table){ 0 };
}

struct symbol_table symbols_find_table(const struct elf_file *file, uint32_t type)
{
	GElf_Shdr symbols, strings;

	if (!file)
		return (struct symbol_table){ 0 };
	if (elf_file_find_type(file, type, &symbols) &&
	    gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &strings) &&
	    strings.sh_type == SHT_STRTAB)
		return (struct symbol_table){ file, symbols.sh_offset,
					      MIN(symbols.sh_size / symbol_size(file), MAX_SYMBOLS),
					      strings.sh_offset, strings.sh_size };
	if (type == SHT_DYNSYM && is_64_bit(file))
		return find_dynamic_table(file);
	return (struct symbol_table){ 0 };
}

/* Returns how many of the @count symbols from index @first there were. */
static size_t read_symbols(const struct symbol_table *table, uint64_t first, GElf_Sym *symbols,
			   size_t count)
{
	if (first >= table->count)
		return 0;

	size_t size = symbol_size(table->file);

	count = MIN(count, table->count - first);
	count = elf_file_read(table->file, table->offset + first * size, symbols, count * size) /
		size;
	/* Widening from the end overwrites only what has been widened. */
	for (size_t i = count; !is_64_bit(table->file) && i-- > 0;) {
		Elf32_Sym narrow;

		memcpy(&narrow, (char *)symbols + i * size, size);
		symbols[i] = (GElf_Sym){ narrow.st_name,  narrow.st_info,  narrow.st_other,
					 narrow.st_shndx, narrow.st_value, narrow.st_size };
	}
	return count;
}

/* Returns the name without its @VERSION, or NULL if that leaves none. */
static char *read_name(const struct symbol_table *table, const GElf_Sym *symbol)
{
	uint64_t at = symbol->st_name;
	char text[MAX_NAME_BYTES];

	for (size_t size = 256; at < table->strings_size && size <= sizeof(text); size *= 16) {
		size_t got = elf_file_read(table->file, table->strings_offset + at, text,
					   MIN(size, table->strings_size - at));

		if (got && memchr(text, '\0', got)) {
			*strchrnul(text, '@') = '\0';
			return text[0] ? xstrdup(text) : NULL;
		}
	}
	return NULL;
}

char *symbols_read_name(const struct symbol_table *table, uint64_t index)
{
	GElf_Sym symbol;

	return read_symbols(table, index, &symbol, 1) ? read_name(table, &symbol) : NULL;
}

void symbols_visit(const struct symbol_table *table,
		   void (*visit)(const GElf_Sym *symbol, const char *name, void *context),
		   void *context)
{
	auto_free GElf_Sym *block = xcalloc(BLOCK_SYMBOLS, sizeof(*block));
	size_t got;

	for (uint64_t first = 0; (got = read_symbols(table, first, block, BLOCK_SYMBOLS));
	     first += got)
		for (const GElf_Sym *symbol = block; symbol < block + got; symbol++) {
			auto_free char *name = read_name(table, symbol);

			if (name)
				visit(symbol, name, context);
		}
}

static bool has_string(const struct symbol_table *table, const char *text)
{
	char block[MAX_NAME_BYTES];
	size_t size = strlen(text) + 1, got = size;

	for (uint64_t at = 0; at < table->strings_size && got >= size; at += sizeof(block) - size) {
		got = elf_file_read(table->file, table->strings_offset + at, block,
				    MIN(sizeof(block), table->strings_size - at));
		if (memmem(block, got, text, size))
			return true;
	}
	return false;
}

struct wanted {
	const char *const *names;
	size_t count;
	GElf_Sym *symbols;
};

static void keep_if_wanted(const GElf_Sym *symbol, const char *name, void *context)
{
	const struct wanted *wanted = context;

	for (size_t i = 0; symbol->st_shndx != SHN_UNDEF && i < wanted->count; i++)
		if (strcmp(name, wanted->names[i]) == 0)
			wanted->symbols[i] = *symbol;
}

void symbols_find_named(const struct symbol_table *table, const char *const *names, size_t count,
			GElf_Sym *symbols)
{
	if (has_string(table, names[0]))
		symbols_visit(table, keep_if_wanted, &(struct wanted){ names, count, symbols });
}

static size_t underscores(const char *name)
{
	/* The vDSO's plain aliases would look like the C library calling itself. */
	return strncmp(name, "__vdso_", 7) == 0 ? 0 : 1 + strspn(name, "_");
}

/* Prefers the innermost symbol, and among aliases the one that a programmer calls. */
static bool is_better(const struct choice *a, const struct choice *b)
{
	const GElf_Sym *x = &a->symbol, *y = &b->symbol;
	int order = compare_numbers(!x->st_size, !y->st_size)
			    ?: compare_numbers(y->st_value, x->st_value);

	order = order
			?: compare_numbers(GELF_ST_TYPE(x->st_info) == STT_NOTYPE,
					   GELF_ST_TYPE(y->st_info) == STT_NOTYPE);
	order = order
			?: compare_numbers(GELF_ST_BIND(x->st_info) == STB_LOCAL,
					   GELF_ST_BIND(y->st_info) == STB_LOCAL);
	order = order ?: compare_numbers(underscores(a->name), underscores(b->name));
	order = order ?: compare_numbers(strlen(a->name), strlen(b->name));
	return (order ?: strcmp(a->name, b->name)) < 0;
}

static bool is_code(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	/* Assembly often states no type. Without a size either, only a global is no mere label. */
	return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC ||
		(type == STT_NOTYPE &&
		 (symbol->st_size || GELF_ST_BIND(symbol->st_info) != STB_LOCAL)));
}

static bool covers(const GElf_Sym *symbol, const struct naming_place *place)
{
	return symbol->st_size ? place->address - symbol->st_value < symbol->st_size
			       : place->function_start == symbol->st_value;
}

static void consider(struct search *search, const GElf_Sym *symbol)
{
	const struct naming *naming = search->naming;
	struct choice choice = { .symbol = *symbol };

	for (size_t i = naming_first_from(naming, symbol->st_value);
	     i < naming->count && covers(symbol, naming_place(naming, i)); i++) {
		if (!choice.name) {
			char *name = read_name(search->table, symbol);

			if (!name)
				return;
			array_push(&search->names, name);
			choice.name = name;
		}
		if (!search->choices[i].name || is_better(&choice, &search->choices[i]))
			search->choices[i] = choice;
	}
}

bool symbols_name(const struct symbol_table *table, struct naming *naming)
{
	auto_free struct choice *choices = xcalloc(naming->count, sizeof(*choices));
	auto_free GElf_Sym *block = xcalloc(BLOCK_SYMBOLS, sizeof(*block));
	struct search search = { .table = table, .naming = naming, .choices = choices };
	bool has_unsized = false;
	size_t count;

	for (uint64_t first = 0; (count = read_symbols(table, first, block, BLOCK_SYMBOLS));
	     first += count)
		for (size_t i = 0; i < count; i++)
			if (is_code(&block[i])) {
				has_unsized |= !block[i].st_size;
				consider(&search, &block[i]);
			}
	for (size_t i = 0; i < naming->count; i++)
		if (choices[i].name)
			naming_set(naming, i,
				   &(struct object_line){ .system_name = choices[i].name }, 1);
	array_foreach(name, &search.names)
		free(*name);
	array_free(&search.names);
	return has_unsized;
}
