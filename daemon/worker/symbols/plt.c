/* Linkers order their stubs differently, so a stub is decoded: it jumps through a slot, and the
 * slot's relocation names the function. */
#include "worker/symbols/plt.h"

#include <sys/param.h>

#include "object/demangle.h"
#include "worker/instructions/arm64_instruction.h"
#include "worker/symbols/symbols.h"

enum {
	STUB_BYTES = 16,
	BLOCK_RELOCATIONS = 512,
	MAX_RELOCATIONS = 1 << 24,
};

static bool read_code(const struct elf_file *file, const GElf_Shdr *section, uint64_t at,
		      void *code, size_t size)
{
	memset(code, 0, size);
	return at < section->sh_size &&
	       elf_file_read(file, section->sh_offset + at, code, MIN(size, section->sh_size - at));
}

/* Both return the slot of the stub that holds the byte @at within @section, or 0. */
static uint64_t x86_slot(const struct elf_file *file, const GElf_Shdr *section, uint64_t at)
{
	uint8_t code[STUB_BYTES + 8];
	size_t next = 0;
	int32_t distance;

	/* The short kind is a jump and two bytes of padding. */
	read_code(file, section, 0, code, sizeof(code));
	at -= at % (code[6] == 0x66 && code[7] == 0x90 ? STUB_BYTES / 2 : STUB_BYTES);
	read_code(file, section, at, code, sizeof(code));
	if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) /* endbr64 */
		next += 4;
	if (memcmp(code + next, "\x41\xbb", 2) == 0) /* mov $index, %r11d */
		next += 6;
	if (code[next] == 0xf2) /* bnd */
		next++;
	if (memcmp(code + next, "\xff\x25", 2) != 0) /* jmp *distance(%rip) */
		return 0;
	memcpy(&distance, code + next + 2, sizeof(distance));
	return section->sh_addr + at + next + 6 + distance;
}

static uint64_t arm64_slot(const struct elf_file *file, const GElf_Shdr *section, uint64_t at)
{
	uint32_t code[2];

	at -= at % 4;
	if (read_code(file, section, at, code, sizeof(code)) && code[0] == 0xd503245f) /* bti c */
		at += 4;
	/* adrp x16, page; ldr x17, [x16, offset]; add; perhaps autia1716; br x17 */
	for (int i = 0; i < 5 && read_code(file, section, at, code, sizeof(code)); i++, at -= 4) {
		if ((code[0] & 0x9f00001f) == 0x90000010 && (code[1] & 0xffc003ff) == 0xf9400211)
			return arm64_adrp_page(code[0], section->sh_addr + at) +
			       (code[1] >> 10 & 0xfff) * 8;
	}
	return 0;
}

/* Stores the slot of each place in a stub in @slots, and adds it to @names. */
static void find_slots(const struct elf_file *file, const struct naming *naming, uint64_t *slots,
		       struct map *names)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name =
			gelf_getshdr(section, &header) ? elf_file_section_name(file, &header) : "";

		if (strncmp(name, ".plt", 4) != 0 && strcmp(name, ".iplt") != 0)
			continue;
		for (size_t i = naming_first_from(naming, header.sh_addr);
		     i < naming->count && naming->addresses[i] - header.sh_addr < header.sh_size;
		     i++) {
			uint64_t at = naming->addresses[i] - header.sh_addr;

			slots[i] = file->header.e_machine == EM_AARCH64
					   ? arm64_slot(file, &header, at)
					   : x86_slot(file, &header, at);
			if (slots[i])
				map_put(names, &slots[i], NULL);
		}
	}
}

/* A relocation without a symbol gives the address of the code that picks a function for this CPU,
 * and that code bears the function's name. */
static char *name_resolver(const struct elf_file *file, uint64_t address)
{
	static const uint32_t types[] = { SHT_DYNSYM, SHT_SYMTAB };
	auto_naming naming = { 0 };

	array_push(&naming.places, (struct naming_place){ address, address, .is_loaded = true });
	for (size_t i = 0; i < COUNT_OF(types) && naming_select(&naming, NAMING_WITHOUT_NAME);
	     i++) {
		struct symbol_table table = symbols_find_table(file, types[i]);

		symbols_name(&table, &naming);
	}
	return naming.lines.count ? xstrdup(naming.strings.data + naming.lines.items->system_name)
				  : NULL;
}

/* Returns how many slots it has named. */
static size_t read_relocations(const struct elf_file *file, const GElf_Shdr *section,
			       struct map *names)
{
	struct symbol_table symbols = symbols_find_table(file, SHT_DYNSYM);
	uint64_t size = MIN(section->sh_size, MAX_RELOCATIONS * sizeof(Elf64_Rela));
	Elf64_Rela block[BLOCK_RELOCATIONS];
	size_t named = 0, got = 1;

	for (uint64_t at = 0; at < size && got; at += sizeof(block)) {
		got = elf_file_read(file, section->sh_offset + at, block,
				    MIN(sizeof(block), size - at));
		for (size_t i = 0; i < got / sizeof(*block); i++) {
			char **name = map_get(names, &block[i].r_offset);
			uint64_t symbol = ELF64_R_SYM(block[i].r_info);

			if (!name || *name)
				continue;
			*name = symbol ? symbols_read_name(&symbols, symbol)
				       : name_resolver(file, block[i].r_addend);
			named++;
		}
	}
	return named;
}

void plt_name(const struct elf_file *file, struct naming *naming)
{
	auto_free uint64_t *slots = xcalloc(naming->count, sizeof(*slots));
	struct map names = MAP_OF(uint64_t, char *);
	size_t index = 0, named = 0;
	GElf_Shdr header;

	if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	find_slots(file, naming, slots, &names);
	/* The stubs' own relocations follow the others, which can be many. */
	elf_getshdrnum(file->elf, &index);
	while (index-- > 0 && named < names.count)
		if (gelf_getshdr(elf_getscn(file->elf, index), &header) &&
		    header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			named += read_relocations(file, &header, &names);
	for (size_t i = 0; i < naming->count; i++) {
		const char *target = map_get_pointer(&names, &slots[i]);

		if (!target)
			continue;

		auto_free char *readable = demangle(target);
		auto_free char *name = xasprintf("%s@plt", readable);
		auto_free char *system_name = xasprintf("%s@plt", target);

		naming_set(naming, i,
			   &(struct object_line){ .name = name, .system_name = system_name }, 1);
	}
	map_foreach(char *, name, &names)
		free(*name);
	map_clear(&names);
}
