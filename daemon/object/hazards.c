#include "object/hazards.h"

#include <sys/param.h>

#include "object/code_flow.h"
#include "object/hazard_names.h"

enum {
	MAX_FOLLOWED_INSTRUCTIONS = 200000,
	MAX_STUB_INSTRUCTIONS = 6,
};

enum trait {
	TRAIT_NEEDS_RETURN_ADDRESS = 1,
	TRAIT_PLAIN = 2,
	TRAIT_EXPORTED = 4,
};

enum habit {
	HABIT_LOADS_PLUGINS = 1,
	HABIT_HAS_CLEANUPS = 2,
	HABIT_ENDS_THREADS = 4,
};

/* A search through all the code that one function can reach. */
struct reach {
	struct hazards *hazards;
	bool follows_calls; /* else only jumps, which pass the return address on */
	struct map seen;    /* addresses */
	ARRAY(uint64_t) pending;
	size_t instruction_count;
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

	uint8_t traits =
		(name_needs_return_address(name) ? TRAIT_NEEDS_RETURN_ADDRESS : 0) |
		(is_dynamic && hazards->is_c_library && name_is_plain(name) ? TRAIT_PLAIN : 0) |
		(is_dynamic && is_program ? TRAIT_EXPORTED : 0);

	if (traits)
		*(uint8_t *)map_put(&hazards->traits, &symbol->st_value, NULL) |= traits;
}

static bool has_trait(const struct hazards *hazards, uint64_t address, enum trait trait)
{
	const uint8_t *traits = map_get(&hazards->traits, &address);

	return traits && *traits & trait;
}

static void reach_address(struct reach *reach, uint64_t address)
{
	bool is_new;

	map_put(&reach->seen, &address, &is_new);
	if (is_new && !has_trait(reach->hazards, address, TRAIT_PLAIN))
		array_push(&reach->pending, address);
}

static enum site_hazard reach_slot(struct reach *reach, uint64_t slot, bool is_tail_call)
{
	struct binding binding;

	if (!linkage_find_binding(reach->hazards->linkage, slot, &binding))
		return HAZARD_CALLS_BACK;

	auto_free char *name = binding.name;

	if (name ? name_is_plain(name) : has_trait(reach->hazards, binding.address, TRAIT_PLAIN))
		return HAZARD_NONE;
	if (binding.is_resolver)
		return HAZARD_OPAQUE;
	if (binding.address) {
		reach_address(reach, binding.address);
		return HAZARD_NONE;
	}
	if (is_tail_call && name_needs_return_address(name))
		return HAZARD_RETURN_ADDRESS;
	return binding.is_from_glibc && !name_calls_back(name) ? HAZARD_NONE : HAZARD_CALLS_BACK;
}

/* Returns the slot that the code at @address jumps through at once, as a PLT stub does, or 0. */
static uint64_t slot_of_stub(struct image *image, uint64_t address)
{
	struct code_flow code = { .image = image, .end = address };

	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && code_flow_next(&code); i++)
		if (code.flow != FLOW_FALLS_THROUGH)
			return code.flow == FLOW_JUMPS ? code.slot : 0;
	return 0;
}

static enum site_hazard reach_transfer(struct reach *reach, const struct code_flow *code)
{
	bool is_tail_call = code->flow != FLOW_CALLS;
	/* On arm64 a slot is known by a register, which another path may have set otherwise. */
	uint64_t slot = code->target            ? slot_of_stub(code->image, code->target)
			: code->image->is_arm64 ? 0
						: code->slot;

	if (slot)
		return reach_slot(reach, slot, is_tail_call);
	if (!code->target)
		return HAZARD_CALLS_BACK;
	if (is_tail_call && has_trait(reach->hazards, code->target, TRAIT_NEEDS_RETURN_ADDRESS))
		return HAZARD_RETURN_ADDRESS;
	reach_address(reach, code->target);
	return HAZARD_NONE;
}

/* The table of a switch may be all that leads to the function's cold part. GCC describes that right
 * after the function, and linkers put it before all other code. */
static void reach_cold_part(struct reach *reach, const struct indexed_function *function)
{
	const struct indexed_function *next = NULL;

	array_foreach(other, &reach->hazards->index->functions)
		if (other->source == function->source && other->position > function->position &&
		    (!next || other->position < next->position))
			next = other;
	if (next && next->start < function->start)
		reach_address(reach, next->start);
}

static enum site_hazard reach_from(struct reach *reach, const struct code_flow *code)
{
	if (code->flow == FLOW_CALLS)
		return reach->follows_calls ? reach_transfer(reach, code) : HAZARD_NONE;
	if (code->flow != FLOW_JUMPS && code->flow != FLOW_BRANCHES)
		return HAZARD_NONE;

	enum site_hazard hazard = reach_transfer(reach, code);

	return reach->follows_calls || hazard == HAZARD_RETURN_ADDRESS ? hazard : HAZARD_NONE;
}

/* Reads the whole function around @address, which covers the cases of its switches too. */
static enum site_hazard follow(struct reach *reach, uint64_t address)
{
	const struct function_index *index = reach->hazards->index;
	const struct indexed_function *function = function_index_find(index, address);
	enum site_hazard hazard = HAZARD_NONE;
	bool runs_on = false, has_switch = false;

	if (!function)
		return HAZARD_OPAQUE;
	if (function->start != address) {
		reach_address(reach, function->start);
		return HAZARD_NONE;
	}

	struct code_flow code = { .image = index->image, .end = address };

	while (!hazard && code.end - address < function->size) {
		if (++reach->instruction_count > MAX_FOLLOWED_INSTRUCTIONS ||
		    !code_flow_next(&code))
			return HAZARD_OPAQUE;
		if (!code.is_nop)
			runs_on = code.flow == FLOW_FALLS_THROUGH || code.flow == FLOW_BRANCHES;
		if (code.target - address >= function->size)
			hazard = reach_from(reach, &code);
		has_switch |= code.flow == FLOW_SWITCHES;
	}
	if (!hazard && has_switch && reach->follows_calls)
		reach_cold_part(reach, function);
	/* Assembly can run on into the next function. */
	while (!hazard && runs_on && code_flow_next(&code) && code.is_nop &&
	       ++reach->instruction_count < MAX_FOLLOWED_INSTRUCTIONS)
		continue;
	if (!hazard && runs_on)
		reach_address(reach, code.address);
	return hazard;
}

static enum site_hazard judge_reach(struct hazards *hazards, uint64_t address, bool follows_calls)
{
	struct reach reach = { .hazards = hazards,
			       .follows_calls = follows_calls,
			       .seen = MAP_OF(uint64_t, uint8_t) };
	enum site_hazard hazard = HAZARD_NONE;

	reach_address(&reach, address);
	for (size_t i = 0; i < reach.pending.count && !hazard; i++)
		hazard = follow(&reach, reach.pending.items[i]);
	array_free(&reach.pending);
	map_clear(&reach.seen);
	return hazard;
}

enum site_hazard hazards_judge(struct hazards *hazards, uint64_t address)
{
	struct function_index *index = hazards->index;
	const struct indexed_function *function = function_index_find(index, address);

	if (hazards->of_file)
		return hazards->of_file;
	if (address == index->image->entry ||
	    has_trait(hazards, address, TRAIT_NEEDS_RETURN_ADDRESS) ||
	    (function && function_index_is_root(index, function)))
		return HAZARD_RETURN_ADDRESS;
	/* A caller from another file may throw, and catch, if it gets control back meanwhile. */
	if (!hazards->linkage->is_program ||
	    (hazards->habits & HABIT_LOADS_PLUGINS && has_trait(hazards, address, TRAIT_EXPORTED)))
		return judge_reach(hazards, address, true);
	return judge_reach(hazards, address, false) == HAZARD_RETURN_ADDRESS ? HAZARD_RETURN_ADDRESS
									     : HAZARD_NONE;
}
