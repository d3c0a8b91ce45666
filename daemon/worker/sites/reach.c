#include "worker/sites/reach.h"

#include "worker/instructions/code_flow.h"
#include "worker/sites/hazard_names.h"

enum {
	MAX_FOLLOWED_INSTRUCTIONS = 200000,
	MAX_STUB_INSTRUCTIONS = 6,
};

struct reach {
	const struct reach_file *file;
	bool follows_calls;
	struct map seen; /* addresses */
	ARRAY(uint64_t) pending;
	size_t instruction_count;
};

bool traits_have(const struct map *traits, uint64_t address, enum trait trait)
{
	const uint8_t *found = map_get(traits, &address);

	return found && *found & trait;
}

static void reach_address(struct reach *reach, uint64_t address)
{
	bool is_new;

	map_put(&reach->seen, &address, &is_new);
	if (is_new && !traits_have(reach->file->traits, address, TRAIT_PLAIN))
		array_push(&reach->pending, address);
}

static enum site_hazard reach_slot(struct reach *reach, uint64_t slot, bool is_tail_call)
{
	struct binding binding;

	if (!linkage_find_binding(reach->file->linkage, slot, &binding))
		return HAZARD_CALLS_BACK;

	auto_free char *name = binding.name;

	if ((name && name_is_plain(name)) ||
	    traits_have(reach->file->traits, binding.address, TRAIT_PLAIN))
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
	if (is_tail_call &&
	    traits_have(reach->file->traits, code->target, TRAIT_NEEDS_RETURN_ADDRESS))
		return HAZARD_RETURN_ADDRESS;
	reach_address(reach, code->target);
	return HAZARD_NONE;
}

/* The table of a switch may be all that leads to the function's cold part. GCC describes that right
 * after the function, and linkers put it before all other code. */
static void reach_cold_part(struct reach *reach, const struct indexed_function *function)
{
	const struct indexed_function *next = NULL;

	array_foreach(other, &reach->file->index->functions)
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
	const struct function_index *index = reach->file->index;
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

enum site_hazard reach_judge(const struct reach_file *file, uint64_t address, bool follows_calls)
{
	struct reach reach = { .file = file,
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
