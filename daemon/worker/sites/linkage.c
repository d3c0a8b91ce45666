#include "worker/sites/linkage.h"

#include "worker/symbols/symbols.h"

enum {
	MAX_DYNAMIC_BYTES = 1024 * sizeof(Elf64_Dyn),
	MAX_NEEDED_VERSIONS = 1024,
	VERSION_INDEX_MASK = 0x7fff,
};

/* Returns 0 if there is no entry with @tag. */
static uint64_t value_of(const struct linkage *linkage, uint64_t tag)
{
	for (struct cursor rest = linkage->entries; rest.left;) {
		uint64_t found = cursor_unsigned(&rest, 8), value = cursor_unsigned(&rest, 8);

		if (found == tag || found == DT_NULL)
			return found == tag ? value : 0;
	}
	return 0;
}

static const char *string_at(const struct linkage *linkage, uint64_t offset)
{
	struct cursor text = image_peek(linkage->image, value_of(linkage, DT_STRTAB) + offset);

	return cursor_string(&text);
}

void linkage_init(struct linkage *linkage, const struct elf_file *file, struct image *image)
{
	const Elf64_Phdr *dynamic = image_find_segment(image, PT_DYNAMIC);

	*linkage = (struct linkage){ .file = file, .image = image, .soname = "" };
	if (dynamic)
		linkage->entries = image_read(image, dynamic->p_vaddr, MAX_DYNAMIC_BYTES);
	for (struct cursor rest = linkage->entries; rest.left;) {
		uint64_t tag = cursor_unsigned(&rest, 8), value = cursor_unsigned(&rest, 8);

		if (tag == DT_NULL)
			break;
		if (tag == DT_NEEDED)
			array_push(&linkage->needed, string_at(linkage, value));
		if (tag == DT_SONAME)
			linkage->soname = string_at(linkage, value);
	}
	/* A library such as libc can be run too. */
	linkage->is_program = file->header.e_type == ET_EXEC ||
			      value_of(linkage, DT_FLAGS_1) & DF_1_PIE ||
			      (image_find_segment(image, PT_INTERP) && !linkage->soname[0]);
}

void linkage_clear(struct linkage *linkage)
{
	array_free(&linkage->needed);
	map_clear(&linkage->slots);
}

static bool binds_function(const struct image *image, uint32_t type)
{
	if (image->is_arm64)
		return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT ||
		       type == R_AARCH64_IRELATIVE;
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
	       type == R_X86_64_IRELATIVE;
}

static void read_slots(struct linkage *linkage, uint64_t table_tag, uint64_t size_tag)
{
	struct cursor table = image_read(linkage->image, value_of(linkage, table_tag),
					 value_of(linkage, size_tag));
	Elf64_Rela entry;

	while (table.left >= sizeof(entry)) {
		memcpy(&entry, cursor_take(&table, sizeof(entry)).at, sizeof(entry));
		if (binds_function(linkage->image, ELF64_R_TYPE(entry.r_info)))
			*(Elf64_Rela *)map_put(&linkage->slots, &entry.r_offset, NULL) = entry;
	}
}

static uint64_t field_at(const struct linkage *linkage, uint64_t address, size_t size)
{
	return cursor_unsigned_at(image_peek(linkage->image, address), 0, size);
}

#define FIELD(linkage, address, type, field)                                                       \
	field_at(linkage, (address) + offsetof(type, field), sizeof(((type *)NULL)->field))

/* Returns the version that the file asks of the symbol at @index, or "". */
static const char *needed_version(const struct linkage *linkage, uint64_t index)
{
	uint64_t versions = value_of(linkage, DT_VERSYM), need = value_of(linkage, DT_VERNEED);
	uint64_t wanted = field_at(linkage, versions + 2 * index, 2) & VERSION_INDEX_MASK;
	uint64_t to_need = versions && need;

	for (int budget = MAX_NEEDED_VERSIONS; to_need && budget > 0; need += to_need, budget--) {
		uint64_t to_item = FIELD(linkage, need, Elf64_Verneed, vn_aux), item = need;

		for (; to_item && budget > 0; budget--) {
			item += to_item;
			if (FIELD(linkage, item, Elf64_Vernaux, vna_other) == wanted)
				return string_at(linkage,
						 FIELD(linkage, item, Elf64_Vernaux, vna_name));
			to_item = FIELD(linkage, item, Elf64_Vernaux, vna_next);
		}
		to_need = FIELD(linkage, need, Elf64_Verneed, vn_next);
	}
	return "";
}

bool linkage_find_binding(struct linkage *linkage, uint64_t slot, struct binding *binding)
{
	if (!linkage->slots.key_size) {
		linkage->slots = MAP_OF(uint64_t, Elf64_Rela);
		read_slots(linkage, DT_JMPREL, DT_PLTRELSZ);
		read_slots(linkage, DT_RELA, DT_RELASZ);
	}

	const Elf64_Rela *entry = map_get(&linkage->slots, &slot);

	if (!entry)
		return false;

	uint64_t index = ELF64_R_SYM(entry->r_info);
	uint64_t symbol = value_of(linkage, DT_SYMTAB) + index * sizeof(Elf64_Sym);
	struct symbol_table table = symbols_find_table(linkage->file, SHT_DYNSYM);

	*binding = (struct binding){ .address = entry->r_addend, .is_resolver = true };
	if (!index)
		return true;
	*binding = (struct binding){
		.name = symbols_read_name(&table, index),
		.is_resolver =
			ELF64_ST_TYPE(FIELD(linkage, symbol, Elf64_Sym, st_info)) == STT_GNU_IFUNC,
		.is_from_glibc = strncmp(needed_version(linkage, index), "GLIBC_", 6) == 0,
	};
	if (FIELD(linkage, symbol, Elf64_Sym, st_shndx) != SHN_UNDEF)
		binding->address = FIELD(linkage, symbol, Elf64_Sym, st_value);
	return binding->name;
}
