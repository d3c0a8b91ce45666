#include "worker/sites/hazards.h"

#include <sys/param.h>

#include "worker/sites/hazard_names.h"
#include "worker/sites/reach.h"

enum habit {
	HABIT_LOADS_PLUGINS = 1,
	HABIT_HAS_CLEANUPS = 2,
	HABIT_ENDS_THREADS = 4,
};

static void note_name(struct hazards *hazards, const char *name, enum name_use use)
{
	enum site_hazard hazard = hazard_of_name(name, use);

	hazards->of_file = MAX(hazards->of_file, hazard);
}

void hazards_init(struct hazards *hazards, struct function_index *index, struct linkage *linkage)
{
	*hazards = (struct hazards){
		.index = index,
		.linkage = linkage,
		.of_file = index->go.function_count ? HAZARD_GO : HAZARD_NONE,
		.is_c_library = strncmp(linkage->soname, "libc.so", 7) == 0,
		.traits = MAP_OF(uint64_t, uint8_t),
	};
	note_name(hazards, linkage->soname, NAME_SONAME);
	array_foreach(library, &linkage->needed)
		note_name(hazards, *library, NAME_NEEDED);
	/* Go has written this since before its table had the present form. */
	if (elf_file_find_section(linkage->file, ".note.go.buildid", &(GElf_Shdr){ 0 }))
		hazards->of_file = HAZARD_GO;
}

void hazards_clear(struct hazards *hazards)
{
	map_clear(&hazards->traits);
}

static void note_import(struct hazards *hazards, const char *name)
{
	static const struct {
		const char *name;
		enum habit habit;
	} habits[] = {
		{ "dlopen", HABIT_LOADS_PLUGINS },
		{ "dlmopen", HABIT_LOADS_PLUGINS },
		{ "__gcc_personality_v0", HABIT_HAS_CLEANUPS },
		{ "pthread_exit", HABIT_ENDS_THREADS },
		{ "pthread_cancel", HABIT_ENDS_THREADS },
	};

	note_name(hazards, name, NAME_IMPORTED);
	for (size_t i = 0; i < COUNT_OF(habits); i++)
		if (strcmp(name, habits[i].name) == 0)
			hazards->habits |= habits[i].habit;
	/* In C that is built with -fexceptions, a thread ends as if by one. */
	if (hazards->habits & HABIT_HAS_CLEANUPS && hazards->habits & HABIT_ENDS_THREADS)
		hazards->of_file = MAX(hazards->of_file, HAZARD_EXCEPTIONS);
}

void hazards_note_symbol(struct hazards *hazards, const GElf_Sym *symbol, const char *name,
			 bool is_dynamic)
{
	bool is_program = hazards->linkage->is_program;

	if (symbol->st_shndx == SHN_UNDEF) {
		note_import(hazards, name);
		return;
	}
	note_name(hazards, name, is_program ? NAME_IN_PROGRAM : NAME_IN_LIBRARY);
	if (hazards->of_file)
		return;

	/* What the C library picks by the CPU are functions on strings, and clocks. */
	bool is_plain = is_dynamic && hazards->is_c_library &&
			(GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC || name_is_plain(name));
	uint8_t traits = (name_needs_return_address(name) ? TRAIT_NEEDS_RETURN_ADDRESS : 0) |
			 (is_plain ? TRAIT_PLAIN : 0) |
			 (is_dynamic && is_program ? TRAIT_EXPORTED : 0);

	if (traits)
		*(uint8_t *)map_put(&hazards->traits, &symbol->st_value, NULL) |= traits;
}

enum site_hazard hazards_judge(struct hazards *hazards, uint64_t address)
{
	struct function_index *index = hazards->index;
	const struct indexed_function *function = function_index_find(index, address);
	struct reach_file subject = { index, hazards->linkage, &hazards->traits };

	if (hazards->of_file)
		return hazards->of_file;
	if (address == index->image->entry ||
	    traits_have(&hazards->traits, address, TRAIT_NEEDS_RETURN_ADDRESS) ||
	    (function && function_index_is_root(index, function)))
		return HAZARD_RETURN_ADDRESS;
	/* A caller from another file may throw, and catch, if it gets control back meanwhile. */
	if (!hazards->linkage->is_program ||
	    (hazards->habits & HABIT_LOADS_PLUGINS &&
	     traits_have(&hazards->traits, address, TRAIT_EXPORTED)))
		return reach_judge(&subject, address, true);
	return reach_judge(&subject, address, false) == HAZARD_RETURN_ADDRESS
		       ? HAZARD_RETURN_ADDRESS
		       : HAZARD_NONE;
}
