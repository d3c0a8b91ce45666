/* The unwinder: the search for a rule, and the step from a frame to its caller. This one source
 * compiles for BPF and for user space.
 *
 * The including file first defines
 *
 *   struct unwinder                                with the members `walk` and `rule`
 *   struct table_memory                            what holds a directory or a part
 *   __u64 unwind_table_word(memory, index)         a word of that, safe for any index
 *   int unwind_stack_word(unwinder, address, out)  0, or non-zero if it cannot be read
 *   UNWIND_FUNCTION                                the linkage of unwind_step()
 *
 * In BPF that is a global function, which the verifier checks once and not once for every caller's
 * state. That is why it tests its argument for NULL. */
#pragma once

#include "opaque.h"
#include "unwind/unwind_walk.h"

#define UNWIND_INLINE static inline __attribute__((always_inline))

UNWIND_INLINE __u32 unwind_table_half(const struct table_memory *memory, __u32 at, __u32 index)
{
	return unwind_table_word(memory, at + index / 2) >> index % 2 * 32;
}

/* Returns the entry for a file @offset in the directory that starts at word @table. */
UNWIND_INLINE struct unwind_entry unwind_find_part(const struct table_memory *memory, __u32 table,
						   __u64 offset)
{
	__u64 extent = unwind_table_word(memory, table);
	__u64 index = (offset >> UNWIND_PART_SHIFT) - (__u32)extent;
	__u64 entry = UNWIND_PART_NONE;

	if (index < extent >> 32)
		entry = unwind_table_word(memory, table + UNWIND_DIRECTORY_HEADER_WORDS + index);
	return (struct unwind_entry){ entry, entry >> 32 };
}

/* Finds the rule for a file @offset in its part, which starts at word @part. */
UNWIND_INLINE void unwind_search_part(const struct table_memory *memory, __u32 part, __u64 offset,
				      struct unwind_rule *out)
{
	__u64 extent = unwind_table_word(memory, part);
	__u64 places = unwind_table_word(memory, part + 1);
	__u64 page = ((offset & UNWIND_PART_MASK) >> UNWIND_PAGE_SHIFT) - (__u32)extent;
	__u32 rows = part + (__u32)places, rule = part + (places >> 32);

	if (page < extent >> 32) {
		__u32 row = unwind_table_half(memory, part + UNWIND_HEADER_WORDS, page) - 1;
		__u32 end = unwind_table_half(memory, part + UNWIND_HEADER_WORDS, page + 1);

		/* No branch depends on a row, which keeps the verifier to one path a round. */
		for (int round = 0; round <= UNWIND_PAGE_SHIFT && end - row > 1; round++) {
			__u32 middle = row + (end - row) / 2;
			__u32 start = unwind_table_half(memory, rows, middle) & UNWIND_PAGE_MASK;
			__u32 is_past = (__s64)((offset & UNWIND_PAGE_MASK) - start) >> 63;

			row = (row & is_past) | (middle & ~is_past);
			end = (middle & is_past) | (end & ~is_past);
		}
		rule += (unwind_table_half(memory, rows, row) >> UNWIND_PAGE_SHIFT) *
			UNWIND_RULE_WORDS;
	}

	__u64 words[] = { unwind_table_word(memory, rule), unwind_table_word(memory, rule + 1) };

	__builtin_memcpy(out, words, sizeof(words));
}

UNWIND_INLINE int unwind_get_register(const struct walk *walk, __u64 number, __u64 *value)
{
	/* Keeps the compiler from dropping the mask, which is the verifier's proof of the bound. */
	__u64 index = __builtin_constant_p(number) ? number : opaque(number);

	*value = walk->registers[index & (UNWIND_REGISTERS - 1)];
	return number >= UNWIND_REGISTERS || !(walk->known >> number & 1);
}

/* Finds the caller's value of the register @saved. Returns WALK_GOES_ON or why it is not to be had.
 */
UNWIND_INLINE int unwind_restore(struct unwinder *unwinder, __u32 places, enum unwind_saved saved,
				 __u64 cfa, __u64 *value)
{
	__u32 place = UNWIND_PLACE_IN(places, saved);
	__u32 number = saved == UNWIND_SAVED_BASE ? UNWIND_BASE
		       : saved == UNWIND_SAVED_FP ? UNWIND_FP
						  : UNWIND_ARM64_LR;
	__s64 offset = unwinder->rule.saved_offset[saved];
	__u64 base = cfa;

	if (place == UNWIND_UNCHANGED || place == UNWIND_IN_REGISTER) {
		__u64 source = place == UNWIND_UNCHANGED ? number : (__u64)offset;

		return unwind_get_register(&unwinder->walk, source, value) ? WALK_UNSUPPORTED
									   : WALK_GOES_ON;
	}
	if (place == UNWIND_AT_FP || place == UNWIND_AT_SP
		    ? unwind_get_register(&unwinder->walk,
					  place == UNWIND_AT_FP ? UNWIND_FP : UNWIND_SP, &base)
		    : place != UNWIND_AT_CFA)
		return WALK_UNSUPPORTED;
	return unwind_stack_word(unwinder, base + offset, value) ? WALK_UNREADABLE : WALK_GOES_ON;
}

/* x86-64's rax, rdx, rcx, rsi, rdi and r8 to r11. A call may change them, so a caller's rule names
 * one only where its author knows that this callee does not, as in OpenSSL's AES-GCM. */
enum {
	UNWIND_SCRATCH_REGISTERS = UNWIND_ARM64 ? 0 : 0x0f37
};

/* On arm64 a step by frame pointer loses the stack pointer. But if the next function has a frame
 * record, the frame pointer shows where that is, and the rule how far it is from the CFA. */
UNWIND_INLINE int unwind_cfa_by_record(const struct unwinder *unwinder, __u64 *cfa)
{
	const struct unwind_rule *rule = &unwinder->rule;
	__s64 record_offset = rule->saved_offset[UNWIND_SAVED_FP];
	__u64 record;

	if (rule->kind != UNWIND_OFFSET || rule->cfa_register != UNWIND_SP ||
	    UNWIND_PLACE_OF(rule, UNWIND_SAVED_FP) != UNWIND_AT_CFA ||
	    UNWIND_PLACE_OF(rule, UNWIND_SAVED_RA) != UNWIND_AT_CFA ||
	    rule->saved_offset[UNWIND_SAVED_RA] != record_offset + 8 ||
	    unwind_get_register(&unwinder->walk, UNWIND_FP, &record) ||
	    record < unwinder->walk.registers[UNWIND_SP])
		return -1;
	*cfa = record - record_offset;
	return 0;
}

/* @kind and @places are the rule's. Where the compiler knows them, it leaves out most of this. */
UNWIND_INLINE int unwind_by_rule(struct unwinder *unwinder, __u32 kind, __u32 places)
{
	const struct unwind_rule *rule = &unwinder->rule;
	struct walk *walk = &unwinder->walk;
	__u64 cfa, base = 0, fp = 0, pc = 0;

	if (!unwind_get_register(walk, rule->cfa_register, &cfa))
		cfa += rule->cfa_offset;
	else if (!UNWIND_ARM64 || unwind_cfa_by_record(unwinder, &cfa))
		return WALK_UNSUPPORTED;
	if (kind == UNWIND_INDIRECT) {
		if (unwind_stack_word(unwinder, cfa, &cfa))
			return WALK_UNREADABLE;
		cfa += rule->cfa_addend;
	} else if (kind == UNWIND_PLT && (__s64)(walk->pc & 15) >= rule->cfa_addend) {
		cfa += 8;
	}

	/* In the order of their addresses, so that a block of the stack is fetched once. */
	int base_end = unwind_restore(unwinder, places, UNWIND_SAVED_BASE, cfa, &base);
	int fp_end = unwind_restore(unwinder, places, UNWIND_SAVED_FP, cfa, &fp);
	int end = unwind_restore(unwinder, places, UNWIND_SAVED_RA, cfa, &pc);

	if (end != WALK_GOES_ON)
		return end;
	pc = unwind_strip_signature(pc);
	if (pc == walk->pc && cfa == walk->registers[UNWIND_SP])
		return WALK_UNSUPPORTED;
	walk->registers[UNWIND_BASE] = base;
	walk->registers[UNWIND_FP] = fp;
	walk->registers[UNWIND_SP] = cfa;
	walk->known &= UNWIND_SCRATCH_REGISTERS;
	walk->known |= (__u32)(base_end == WALK_GOES_ON) << UNWIND_BASE |
		       (__u32)(fp_end == WALK_GOES_ON) << UNWIND_FP | 1U << UNWIND_SP;
	walk->pc = pc;
	walk->is_return = 1;
	walk->is_guessed = 0;
	return WALK_GOES_ON;
}

UNWIND_INLINE int unwind_by_frame_pointer(struct unwinder *unwinder)
{
	struct walk *walk = &unwinder->walk;
	__u64 record, fp, pc;

	/* A frame pointer of 0 proves nothing: code that keeps none may leave any value there. */
	if (unwind_get_register(walk, UNWIND_FP, &record) || record < walk->registers[UNWIND_SP] ||
	    unwind_stack_word(unwinder, record, &fp) ||
	    unwind_stack_word(unwinder, record + 8, &pc))
		return WALK_NO_RULE;
	walk->registers[UNWIND_FP] = fp;
	walk->registers[UNWIND_SP] = record + 16;
	/* On arm64 the record can be anywhere in its frame, so that is only a lower bound. */
	walk->known = 1U << UNWIND_FP | (UNWIND_ARM64 ? 0 : 1U << UNWIND_SP);
	walk->pc = unwind_strip_signature(pc);
	walk->is_return = 1;
	walk->is_guessed = 1;
	return WALK_GOES_ON;
}

/* Where the kernel's struct rt_sigframe keeps registers, in bytes from the trampoline's stack. */
enum {
	SIGNAL_BASE_AT = UNWIND_ARM64 ? 312 + 19 * 8 : 128,
	SIGNAL_FP_AT = UNWIND_ARM64 ? 312 + 29 * 8 : 120,
	SIGNAL_LR_AT = 312 + 30 * 8,
	SIGNAL_RAX_AT = 144,
	SIGNAL_R10_AT = 56,
	SIGNAL_SP_AT = UNWIND_ARM64 ? 312 + 31 * 8 : 160,
	SIGNAL_PC_AT = UNWIND_ARM64 ? 312 + 32 * 8 : 168,
};

UNWIND_INLINE int unwind_by_signal_frame(struct unwinder *unwinder)
{
	struct walk *walk = &unwinder->walk;
	__u64 frame, base, fp, sp, pc, lr = 0, rax = 0, r10 = 0;

	if (unwind_get_register(walk, UNWIND_SP, &frame))
		return WALK_UNSUPPORTED;
	if ((!UNWIND_ARM64 && unwind_stack_word(unwinder, frame + SIGNAL_R10_AT, &r10)) ||
	    unwind_stack_word(unwinder, frame + SIGNAL_BASE_AT, &base) ||
	    unwind_stack_word(unwinder, frame + SIGNAL_FP_AT, &fp) ||
	    (UNWIND_ARM64 ? unwind_stack_word(unwinder, frame + SIGNAL_LR_AT, &lr)
			  : unwind_stack_word(unwinder, frame + SIGNAL_RAX_AT, &rax)) ||
	    unwind_stack_word(unwinder, frame + SIGNAL_SP_AT, &sp) ||
	    unwind_stack_word(unwinder, frame + SIGNAL_PC_AT, &pc))
		return WALK_UNREADABLE;
	walk->registers[UNWIND_BASE] = base;
	walk->registers[UNWIND_FP] = fp;
	walk->registers[UNWIND_SP] = sp;
	walk->known = 1U << UNWIND_BASE | 1U << UNWIND_FP | 1U << UNWIND_SP;
#if UNWIND_ARM64
	walk->registers[UNWIND_ARM64_LR] = lr;
	walk->known |= 1U << UNWIND_ARM64_LR;
#else
	/* Code that realigns the stack keeps its CFA in one of these for a while. */
	walk->registers[UNWIND_X86_64_RAX] = rax;
	walk->registers[UNWIND_X86_64_R10] = r10;
	walk->known |= 1U << UNWIND_X86_64_RAX | 1U << UNWIND_X86_64_R10;
#endif
	walk->pc = pc;
	walk->is_return = 0;
	walk->is_guessed = 0;
	return WALK_GOES_ON;
}

/* Moves unwinder->walk to the caller by unwinder->rule. Returns WALK_GOES_ON, or else how the walk
 * ends, with its state unchanged. */
UNWIND_FUNCTION int unwind_step(struct unwinder *unwinder)
{
	if (!unwinder)
		return WALK_UNSUPPORTED;

	__u32 kind = unwinder->rule.kind;

	/* Register 0 holds a system call's result on both architectures. */
	if (kind == UNWIND_ROOT ||
	    (kind == UNWIND_CLONE && (unwinder->walk.known & 1) && !unwinder->walk.registers[0]))
		return WALK_ROOT;
	if (kind == UNWIND_NONE)
		return unwind_by_frame_pointer(unwinder);
	if (kind == UNWIND_SIGNAL)
		return unwind_by_signal_frame(unwinder);
	return kind < UNWIND_SIGNAL ? unwind_by_rule(unwinder, kind, unwinder->rule.places)
				    : WALK_UNSUPPORTED;
}

/* The same as unwind_step(), without a call for nearly all frames: those that have pushed their
 * return address, and either pushed each other register or left it alone. */
UNWIND_INLINE int unwind_usual_step(struct unwinder *unwinder)
{
	const __u32 always = UNWIND_PLACE_BITS(UNWIND_SAVED_RA, UNWIND_AT_CFA);
	const __u32 perhaps = UNWIND_PLACE_BITS(UNWIND_SAVED_BASE, UNWIND_AT_CFA) |
			      UNWIND_PLACE_BITS(UNWIND_SAVED_FP, UNWIND_AT_CFA);
	__u32 places = unwinder->rule.places;

	if (unwinder->rule.kind != UNWIND_OFFSET || (places & ~perhaps) != always)
		return unwind_step(unwinder);
	return unwind_by_rule(unwinder, UNWIND_OFFSET, always | (opaque(places) & perhaps));
}
