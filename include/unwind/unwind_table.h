/* The unwind table of one file, as the worker builds it and both unwinders read it.
 *
 * A table is an array of 64-bit words, indexed by file offset so that a mapping can use it without
 * knowing the file's segments. It is cut into parts, which can be shared and evicted one by one:
 *
 *   struct unwind_directory
 *   struct unwind_entry entries[part_count]   for each 64 KB of the file, where its part is
 *
 * A part stands by itself, and its offsets count from the start of its 64 KB:
 *
 *   struct unwind_header
 *   __u32 pages[page_count + 1]   for each 4 KB, the number of rows before it
 *   __u32 rows[]                  at word rows_at: rule index << 12 | offset within the page
 *   struct unwind_rule rules[]    at word rules_at, each distinct rule once
 *
 * A row holds until the next one, also across pages. Row 0 belongs to no page and has rule 0, which
 * is all zeroes (UNWIND_NONE); so has the last row. */
#pragma once

#include <linux/types.h>

enum {
	UNWIND_PART_SHIFT = 16,
	UNWIND_PART_BYTES = 1 << UNWIND_PART_SHIFT,
	UNWIND_PART_MASK = UNWIND_PART_BYTES - 1,
	UNWIND_PAGE_SHIFT = 12,
	UNWIND_PAGE_MASK = (1 << UNWIND_PAGE_SHIFT) - 1,
	/* With these, any directory and any part fits a segment of the pool. */
	UNWIND_MAX_PARTS = 1 << 16,
	UNWIND_MAX_RULES = 1 << 15,
	UNWIND_MAX_PART_WORDS = 100000, /* has room for a row at each byte, and all those rules */
	UNWIND_DIRECTORY_HEADER_WORDS = 1,
	UNWIND_HEADER_WORDS = 2,
	UNWIND_RULE_WORDS = 2,
};

struct unwind_directory {
	__u32 first_part, part_count;
};

struct unwind_entry {
	__u32 at; /* a word of the worker's reply or of the pool, or one of the values below */
	__u32 word_count; /* only in a reply */
};

enum {
	UNWIND_PART_NONE = 0,   /* these 64 KB have no rules */
	UNWIND_PART_ABSENT = 1, /* they have, but there was no room for them */
};

struct unwind_header {
	__u32 first_page, page_count;
	__u32 rows_at, rules_at;
};

/* How to find the canonical frame address (CFA), which is the caller's stack pointer. */
enum unwind_kind {
	/* No unwind data: try the frame pointer. */
	UNWIND_NONE,
	/* cfa_register + cfa_offset. */
	UNWIND_OFFSET,
	/* The word at cfa_register + cfa_offset, plus cfa_addend: a realigned stack. */
	UNWIND_INDIRECT,
	/* As UNWIND_OFFSET, plus 8 from byte cfa_addend of each 16-byte stub on. */
	UNWIND_PLT,
	/* Just after the clone system call: the root in the child, else as UNWIND_OFFSET. */
	UNWIND_CLONE,
	/* The signal trampoline: the kernel has saved every register at the stack pointer. */
	UNWIND_SIGNAL,
	/* A thread's entry point. */
	UNWIND_ROOT,
	/* Unwind data that no other kind can express. */
	UNWIND_UNSUPPORTED,
};

/* The registers that a walk restores. The base register is rbx, from which the dynamic linker's
 * lazy-binding trampoline computes its CFA, or x19 on arm64. */
enum unwind_saved {
	UNWIND_SAVED_BASE,
	UNWIND_SAVED_FP,
	UNWIND_SAVED_RA,
	UNWIND_SAVED_COUNT
};

/* Where the caller's value of a register is. */
enum unwind_place {
	UNWIND_UNCHANGED,   /* for the return address: in arm64's link register */
	UNWIND_AT_CFA,      /* in memory at CFA + saved_offset */
	UNWIND_AT_FP,       /* in memory at this frame's frame pointer + saved_offset */
	UNWIND_AT_SP,       /* likewise from its stack pointer: arm64 saves far below the CFA */
	UNWIND_IN_REGISTER, /* in register number saved_offset */
	UNWIND_LOST,
};

/* Register numbers are DWARF's. */
struct unwind_rule {
	__s32 cfa_offset;
	__s16 cfa_addend;
	__s16 saved_offset[UNWIND_SAVED_COUNT];
	__u8 kind;
	__u8 cfa_register;
	__u16 places; /* four bits of enum unwind_place for each enum unwind_saved */
};

#define UNWIND_PLACE_BITS(saved, place) ((place) << 4 * (saved))
#define UNWIND_PLACE_IN(places, saved) ((places) >> 4 * (saved)&15)
#define UNWIND_PLACE_OF(rule, saved) UNWIND_PLACE_IN((rule)->places, saved)

enum {
	UNWIND_X86_64_RAX = 0,
	UNWIND_X86_64_BASE = 3,
	UNWIND_X86_64_FP = 6,
	UNWIND_X86_64_SP = 7,
	UNWIND_X86_64_R10 = 10,
	UNWIND_X86_64_REGISTERS = 16,
	UNWIND_ARM64_BASE = 19,
	UNWIND_ARM64_FP = 29,
	UNWIND_ARM64_LR = 30,
	UNWIND_ARM64_SP = 31,
	UNWIND_ARM64_REGISTERS = 32,
};
